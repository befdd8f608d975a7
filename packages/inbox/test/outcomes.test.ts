import { AsyncLocalStorage } from 'node:async_hooks';
import { SettingsError } from '@acklast/core';
import { waitFor } from '@acklast/servers';
import pg from 'pg';
import { describe, expect, test } from 'vitest';
import { createInbox } from '../src/library/create-inbox.js';
import { InvalidMessageError } from '../src/library/hooks.js';
import { gate, memoryBroker, messages, POOLS, schema, useDatabase } from './support.js';

const setUp = useDatabase();

describe.each(POOLS)('on a %s pool', (kind) => {
  describe.each(['direct', 'store-first'])('in %s mode', (mode) => {
    test.each(['handle', 'handleBatch'])('%s gives each message its outcome, once', async (api) => {
      const t = await setUp(kind);
      const handlers = {
        async handle(message, tx) {
          await t.write(message, tx);
          if (message.id === 'no') tx.refuse('declined', { limit: 5 });
        },
        async handleBatch(batch, tx) {
          await t.writeAll(batch, tx);
          for (const each of batch) if (each.id === 'no') tx.refuse(each, 'declined', { limit: 5 });
        },
      };
      const sent = [
        '{"id":"a","n":{"x":1,"y":2}}',
        { id: 'no' },
        '{ "n": {"y": 2.0, "x": 1}, "id": "\\u0061" }',
        { id: 'a', n: 2 },
        { id: 7 },
        'not JSON',
        { id: 'b' },
      ];
      await t.drain(sent, { mode, [api]: handlers[api] });
      await t.drain(sent, { mode });
      expect((await t.effects()).sort()).toEqual(['a', 'b']);
      expect(await t.events()).toMatchObject([
        { event_id: 'a', outcome: 'applied' },
        { event_id: 'b', outcome: 'applied' },
        { event_id: 'no', outcome: 'refused', reason: 'declined', detail: { limit: 5 } },
      ]);
      const parked = (await t.parked()).map((row) => `${row.reason} ${row.event_id}`);
      expect(parked.sort()).toEqual(['conflict a', 'invalid 7', 'invalid null']);
    });
  });

  test('receive answers with the outcome, and stores nothing on a throw', async () => {
    const t = await setUp(kind);
    const failure = new Error('try again');
    let failing = true;
    const inbox = t.inbox({
      async handle(message, tx) {
        await t.write(message, tx);
        if (failing) throw failure;
        if (message.id === 'no') tx.refuse('declined', [1]);
      },
    });
    await expect(inbox.receive({ id: 'a' })).rejects.toBe(failure);
    await expect(inbox.receive({ id: 1 })).rejects.toThrow(InvalidMessageError);
    expect([await t.state(), await t.effects()]).toEqual(['NEW', []]);

    failing = false;
    const refusal = { reason: 'declined', detail: [1] };
    expect(await inbox.receive({ id: 'a' })).toEqual({ status: 'applied' });
    expect(await inbox.receive('{"id":"a"}')).toEqual({ status: 'duplicate', outcome: 'applied' });
    expect(await inbox.receive({ id: 'no' })).toEqual({ status: 'refused', ...refusal });
    expect(await inbox.receive(Buffer.from('{"id":"no"}'))).toEqual({
      status: 'duplicate',
      outcome: 'refused',
      ...refusal,
    });
    for (const _ of [1, 2]) {
      expect(await inbox.receive({ id: 'a', n: 1 })).toMatchObject({ status: 'conflict' });
    }
    expect(await t.effects()).toEqual(['a']);
    expect(await t.parked()).toHaveLength(1);
  });

  test('only the messages of committed work are published, again if unconfirmed', async () => {
    const t = await setUp(kind);
    const [ids, calls] = [{}, []];
    const publisher = {
      description: 'memory',
      async publish(page) {
        if (calls.push(page) === 1) throw new Error('no confirmation');
      },
      async close() {},
    };
    await t.drain(messages('a', 'refused', 'failed', 'huge', 'b'), {
      publisher,
      handle({ id }, tx) {
        ids[id] = tx.publish({ about: id }, { key: id });
        if (id === 'refused') tx.refuse('no');
        if (id === 'failed') throw new Error('failed');
        if (id === 'huge') tx.publish('x'.repeat(2 ** 20));
      },
    });
    const expected = ['a', 'b'].map((key) => ({
      id: ids[key],
      key,
      payload: `{"about":"${key}"}`,
    }));
    expect(calls.slice(1).flat()).toMatchObject(expected);
    expect(calls[0][0]).toMatchObject(expected[0]);
  });
});

test('a refusal stands when the handler catches it, or makes it on an SQL error', async () => {
  const t = await setUp();
  await t.drain(messages('caught', 'sql'), {
    async handle(message, tx) {
      await t.write(message, tx);
      try {
        if (message.id === 'sql') await tx.query('SELECT 1 / 0');
        tx.refuse('first');
      } catch {
        if (message.id === 'sql') tx.refuse('constraint');
      }
    },
  });
  expect(await t.effects()).toEqual([]);
  expect(await t.events()).toMatchObject([{ reason: 'first' }, { reason: 'constraint' }]);
});

test('content narrows what makes a conflict', async () => {
  const t = await setUp();
  const inbox = t.inbox({ content: ({ amount }) => ({ amount }) });
  const statusOf = async (message) => (await inbox.receive({ id: 'a', ...message })).status;
  expect(await statusOf({ amount: 1, sentAt: 1 })).toBe('applied');
  expect(await statusOf({ amount: 1, sentAt: 2 })).toBe('duplicate');
  expect(await statusOf({ amount: 2, sentAt: 1 })).toBe('conflict');
  await expect(t.inbox({ content: async () => 1 }).receive({ id: 'b' })).rejects.toThrow('promise');
});

test('a field that the schema strips still makes a conflict, and a schema may be async', async () => {
  const t = await setUp();
  const inbox = t.inbox({ schema: schema.strip().refine(async ({ id }) => id !== 'bad') });
  await inbox.receive({ id: 'a', extra: 1 });
  expect(await inbox.receive({ id: 'a', extra: 2 })).toMatchObject({ status: 'conflict' });
  await expect(inbox.receive({ id: 'bad' })).rejects.toThrow(InvalidMessageError);
});

test('inboxes that share a database and a pool each have their own IDs', async () => {
  const t = await setUp();
  await Promise.all([
    t.drain([{ id: 'a', n: 1 }]),
    t.drain([{ id: 'a', n: 2 }], { name: `${t.name}-2`, mode: 'store-first' }),
  ]);
  expect(await t.effects()).toEqual(['a', 'a']);
});

test('racing senders run the handler once', async () => {
  const t = await setUp();
  let calls = 0;
  const inbox = t.inbox({ handle: (message, tx) => ++calls && t.write(message, tx) });
  const results = await Promise.all(Array.from({ length: 8 }, () => inbox.receive({ id: 'a' })));
  expect(results.filter(({ status }) => status === 'applied')).toHaveLength(1);
  expect([calls, await t.effects()]).toEqual([1, ['a']]);
});

test('two consumers that are both handling an ID apply it once', async () => {
  const t = await setUp();
  const both = gate();
  let calls = 0;
  async function handle(message, tx) {
    await t.write(message, tx);
    if (++calls === 2) both.open();
    await both.opened;
  }
  await Promise.all([1, 2].map(() => t.drain(messages('a'), { handle })));
  expect([calls, await t.effects()]).toEqual([2, ['a']]);
});

test('store-first acknowledges before handling, and stop waits for the handler', async () => {
  const t = await setUp();
  const source = memoryBroker(messages('a'));
  const [called, finish] = [gate(), gate()];
  async function handle(message, tx) {
    called.open();
    await finish.opened;
    await t.write(message, tx);
  }
  const inbox = t.inbox({ source, mode: 'store-first', handle });
  const running = inbox.run();
  // A lease does not show that the call has begun, and stop gives back a message that has not.
  await called.opened;
  await waitFor(() => source.acknowledged === 1);
  expect(await t.state()).toBe('PROCESSING');
  expect(await inbox.receive({ id: 'a' })).toEqual({ status: 'duplicate', outcome: 'pending' });
  await expect(inbox.run()).rejects.toThrow('running already');

  const stopped = inbox.stop();
  finish.open();
  await Promise.all([stopped, running]);
  expect(await t.effects()).toEqual(['a']);
  expect(await inbox.receive({ id: 'b' })).toEqual({ status: 'received' });
});

test.each([
  [{ name: 'stock' }, 'is the ledger'],
  [{ name: '' }, 'name is empty'],
  [{ pool: 'postgres://' }, 'pool must be'],
  [{ pool: new pg.Client() }, 'pool must be'],
  [{ schema: {} }, 'Standard Schema'],
  [{ handleBatch() {} }, 'one of handle and handleBatch'],
  [{ key: 'account' }, 'key must be a function'],
  [{ source: 'kafka://' }, 'source must be'],
  [{ mode: 'later' }, 'mode must be'],
  [{ retry: { maxTries: 0 } }, 'retry.maxTries must be'],
  [{ concurrency: 10 }, 'below the size of the pool'],
])('wrong options are refused at once: %#', (wrong, message) => {
  const options = { name: 'a', pool: new pg.Pool(), schema, id: String, handle() {}, ...wrong };
  expect(() => createInbox(options)).toThrow(SettingsError);
  expect(() => createInbox(options)).toThrow(message);
});

test('calls of receive that wait together share a transaction, and each keeps its own result', async () => {
  const t = await setUp();
  const context = new AsyncLocalStorage();
  const inbox = t.inbox({
    async handle({ id }, tx) {
      await t.write({ id: context.getStore() }, tx);
      if (id === 'm70') throw new Error('failing');
    },
  });
  const ids = Array.from({ length: 100 }, (_, n) => `m${n}`);
  const answers = await Promise.all(
    ids.map((id) =>
      context.run(id, () => inbox.receive({ id })).then(({ status }) => status, String),
    ),
  );
  expect(answers).toEqual(ids.map((id) => (id === 'm70' ? 'Error: failing' : 'applied')));
  expect((await t.effects()).sort()).toEqual(ids.filter((id) => id !== 'm70').sort());
  expect([await t.pending(), await t.parked(), (await t.events()).length]).toEqual([[], [], 99]);
  expect(t.observed.some(({ batch }) => batch?.count > 1)).toBe(true);
});
