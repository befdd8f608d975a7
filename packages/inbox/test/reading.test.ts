import { lookUpEvent } from '@acklast/postgres';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { decoderOf } from '../src/library/decode.js';
import { InvalidMessageError } from '../src/library/hooks.js';
import { memoryBroker, messages, schema, useDatabase } from './support.js';

const setUp = useDatabase();
const IDS = ['1874312097451233281', '1874312097451233282'];

describe('integers past 2^53', () => {
  const sent = IDS.map((id) => `{"id":${id}}`);

  test.for([
    ['a bigint', z.bigint(), (message) => message.id],
    ['a string', z.coerce.string(), (message) => message.id],
    ['anything', z.unknown(), (message) => `${message.id}`],
  ])('keep every digit as %s', async ([, type, id]) => {
    const t = await setUp();
    await t.drain([...sent, ...sent], { schema: z.object({ id: type }), id });
    expect([await t.effects(), await t.parked()]).toEqual([IDS, []]);
  });

  test.for([z.number(), z.coerce.number()])(
    'are parked if the schema wants a number',
    async (type) => {
      const t = await setUp();
      await t.drain(sent, {
        schema: z.object({ id: type }),
        id: ({ id }) => `${id}`,
        content: () => 1,
      });
      const detail = expect.stringContaining('read as a bigint');
      expect([await t.effects(), await t.parked()]).toMatchObject([[], [{ detail }, { detail }]]);
    },
  );

  test('are parked if the schema rounds them, however long, and a large float is not', async () => {
    const t = await setUp();
    const texts = [
      `{"id":"long","n":${'7'.repeat(38)}}`,
      `{"id":"float","n":1.5e18,"trace":${IDS[0]}}`,
    ];
    await t.drain(texts, { schema: z.object({ id: z.string(), n: z.coerce.number() }) });
    expect([await t.effects(), await t.parked()]).toMatchObject([
      ['float'],
      [{ event_id: 'long' }],
    ]);
  });

  test('tell a conflict from a duplicate, and are published and shown whole', async () => {
    const t = await setUp();
    const published = [];
    const publisher = {
      description: 'a list',
      publish: async (batch) => void published.push(...batch.map(({ payload }) => `${payload}`)),
      close: async () => {},
    };
    const texts = IDS.map((n) => `{"id":"${t.name}","n":${n}}`);
    const handle = (message, tx) => tx.publish(message);
    await t.drain(texts, { publisher, handle, keepContent: true });
    expect(published).toEqual([texts[0]]);
    expect(await t.parked()).toMatchObject([{ detail: expect.stringMatching(/differs in: n$/) }]);
    expect((await lookUpEvent(t.database, t.name)).records).toMatchObject([
      { content: { n: IDS[0] } },
    ]);
  });

  test('receive takes a bigint, and refuses a number that a parser has rounded', async () => {
    const t = await setUp();
    const inbox = t.inbox({ schema: z.object({ id: z.coerce.string() }) });
    await expect(inbox.receive(JSON.parse(sent[0]))).rejects.toThrow(InvalidMessageError);
    expect(await inbox.receive({ id: BigInt(IDS[0]) })).toEqual({ status: 'applied' });
    expect(await inbox.receive(sent[0])).toMatchObject({ status: 'duplicate' });
  });
});

test('JSON in a string is named', async () => {
  const t = await setUp();
  await t.drain([JSON.stringify('{"id":"a"}')]);
  expect(await t.parked()).toMatchObject([{ detail: expect.stringContaining('JSON in a string') }]);
});

describe('a schema that rejects', () => {
  const failing = (shouldFail, error = new Error('the registry is down')) =>
    schema.refine(async ({ id }) => !shouldFail(id) || Promise.reject(error));

  test('is tried again, and the message keeps its place', async () => {
    const t = await setUp();
    let failures = 0;
    const options = { schema: failing((id) => id === 'b' && failures++ < 4) };
    await t.drain(messages('a', 'b', 'c'), { ...options, retry: { firstDelayMs: 1 } });
    expect([await t.effects(), await t.parked()]).toEqual([['a', 'b', 'c'], []]);
  });

  test('parks the message once its tries are used up', async () => {
    const t = await setUp();
    await t.drain(messages('a', 'b'), { schema: failing((id) => id === 'a') });
    expect(await t.effects()).toEqual(['b']);
    expect(await t.parked()).toMatchObject([
      { event_id: 'a', detail: 'the schema failed: the registry is down' },
    ]);
  });

  test('parks it at once if the error is about the value', async () => {
    const t = await setUp();
    const strict = schema.transform(({ id }) => ({ id: BigInt(id) }));
    await t.drain(messages('x', '1'), { schema: strict, retry: { firstDelayMs: 1e7 } });
    expect([await t.effects(), await t.parked()]).toMatchObject([['1'], [{ reason: 'invalid' }]]);
  });

  test('does not hold up a stop, which acknowledges nothing', async () => {
    const t = await setUp();
    const source = memoryBroker(messages('a'));
    const inbox = t.inbox({
      source,
      schema: failing(() => true),
      retry: { firstDelayMs: 1e7 },
      observe: ({ type }) => type === 'warning' && inbox.stop(),
    });
    await inbox.run();
    expect([source.acknowledged, await t.parked()]).toEqual([0, []]);
  });

  test('makes receive rethrow, so that the sender tries again', async () => {
    const t = await setUp();
    const error = new Error('the registry is down');
    await expect(t.inbox({ schema: failing(() => true, error) }).receive({ id: 'a' })).rejects.toBe(
      error,
    );
  });
});

test('a stored message that an older deploy cannot read is left for the newer one', async () => {
  const t = await setUp();
  await t.inbox({ mode: 'store-first' }).receive({ id: 'a', kind: 'new' });
  const older = t.inbox({
    schema: z.object({ id: z.string(), kind: z.literal('old') }),
    retry: { firstDelayMs: 200 },
    observe: ({ type }) => type === 'settled' && older.stop(),
  });
  await older.run();
  await t.drain([]);
  expect([await t.effects(), await t.parked()]).toEqual([['a'], []]);
});

test("a large delivery's lookups all run at once, and its messages keep their order", async () => {
  const t = await setUp();
  const ids = Array.from({ length: 100 }, (_, n) => `m${n}`);
  const answers = [];
  const decode = (bytes) =>
    new Promise((resolve) => {
      if (answers.unshift(() => resolve(JSON.parse(bytes))) < ids.length) return;
      for (const answer of answers) answer();
    });
  await t.drain(messages(...ids), { decode, handleBatch: t.writeAll });
  expect(await t.effects()).toEqual(ids);
});

test('a program that has replaced the global Promise gets entries, and not promises of them', async () => {
  const decode = decoderOf({ name: 'any', schema, id: ({ id }) => id });
  vi.stubGlobal('Promise', class extends Promise {});
  const entries = decode([{ payload: Buffer.from('{"id":"a"}') }]);
  vi.unstubAllGlobals();
  expect(await entries).toMatchObject([{ kind: 'message', id: 'a' }]);
});
