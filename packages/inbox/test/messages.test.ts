import { waitFor } from '@acklast/servers';
import { testBroker } from '@acklast/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { InvalidMessageError } from '../src/index.js';
import { retryParked, useDatabase } from './support.js';

const setUp = useDatabase();
const UNTIL_IDLE = { untilIdle: true };

test.for(['direct', 'store-first'])(
  'in %s mode, a message keeps its metadata through retries and parking',
  async (mode) => {
    const { inbox, parked, database, events } = await setUp();
    const [orders, refunds] = [testBroker('orders'), testBroker('refunds')];
    const seen = [];
    const made = inbox({
      mode,
      source: [orders.source, refunds.source],
      schema: z.object({}),
      id: (_, meta) => meta.headers.ce_id,
      key: (_, meta) => meta.key,
      handle(_, tx) {
        if (tx.eventId === 'r' && seen.push(tx.meta) < 3) throw new Error('not yet');
      },
    });
    const sent = { key: 'k', headers: { ce_id: 'r' }, messageId: 'm' };
    orders.deliver({}, { headers: { ce_id: 'o' } });
    refunds.deliver({}, sent);
    await made.run(UNTIL_IDLE);
    await retryParked(
      database,
      (await parked()).map(({ id }) => Number(id)),
    );
    await made.run(UNTIL_IDLE);
    expect(seen[0]).toMatchObject({ ...sent, source: 'refunds', timestamp: expect.any(Number) });
    expect(seen).toEqual(Array(3).fill(seen[0]));
    expect((await events()).map((row) => row.event_id)).toEqual(['o', 'r']);
  },
);

test.for(['direct', 'store-first'])(
  'in %s mode, equal payments whose binary IDs differ in the last byte are each applied once',
  async (mode) => {
    const { inbox, parked } = await setUp();
    const broker = testBroker();
    const seen = [];
    const made = inbox({
      mode,
      source: broker.source,
      schema: z.object({ cents: z.number() }),
      id: (_, meta) => meta.headers.id,
      key: (_, meta) => meta.key,
      handle: (_, tx) => void seen.push([tx.eventId, tx.meta.key]),
    });
    for (const last of [0xfe, 0xff, 0xfe]) {
      const id = Buffer.of(0, last);
      broker.deliver({ cents: 5 }, { key: id, headers: { id } });
    }
    await made.run(UNTIL_IDLE);
    expect(seen.sort()).toEqual([
      ['␛00fe', '␛00fe'],
      ['␛00ff', '␛00ff'],
    ]);
    expect(await parked()).toEqual([]);
  },
);

test.for([
  [undefined, ['the message has no type', /^cents/, 'no handler takes the type "constructor"']],
  ['park', ['no handler takes the type "constructor"', 'the message has no type', /^cents/]],
  ['ignore', ['the message has no type', /^cents/]],
] as const)(
  'each type has its own schema and handler, and with otherTypes %s',
  async ([otherTypes, details]) => {
    const { inbox, parked, events } = await setUp();
    const broker = testBroker();
    const seen = [];
    const made = inbox({
      ...{ source: broker.source, schema: undefined, handle: undefined, otherTypes },
      schemas: {
        placed: z.object({ id: z.string() }),
        paid: z.object({ id: z.string(), cents: z.number() }),
      },
      handlers: {
        placed: (order) => seen.push(['placed', order]),
        paid: (payment) => seen.push(['paid', payment]),
      },
    });
    const values = [
      { type: 'placed', cents: 1 },
      { type: 'constructor' },
      { type: 'paid', cents: 2 },
      {},
      { type: 'paid' },
    ];
    for (const [n, value] of values.entries()) broker.deliver({ id: `m${n}`, ...value });
    await made.run(UNTIL_IDLE);
    expect(seen).toEqual([
      ['placed', { id: 'm0' }],
      ['paid', { id: 'm2', cents: 2 }],
    ]);
    expect((await parked()).map(({ detail }) => detail)).toEqual(
      details.map((each) => expect.stringMatching(each)),
    );
    expect(await events()).toHaveLength(2);
    const other = await made.receive({ id: 'x', type: 'other' }).catch((error) => error.name);
    const answers = { retry: 'Error', park: 'InvalidMessageError', ignore: { status: 'ignored' } };
    expect(other).toEqual(answers[otherTypes ?? 'retry']);
  },
);

test('decode gets bytes and tombstones, waits out a passing failure, and parks what is bad', async () => {
  const { inbox, parked } = await setUp();
  const broker = testBroker();
  const seen = [];
  let outages = 9;
  const made = inbox({
    source: broker.source,
    retry: { maxTries: 20, firstDelayMs: 1, maxDelayMs: 1 },
    decode(bytes) {
      if (bytes?.[0] === 2) throw new Error('truncated');
      if (bytes?.[0] === 3)
        return Promise.reject(new InvalidMessageError('invalid', 'no such schema'));
      return bytes && outages-- > 0 ? Promise.reject(new Error('down')) : (bytes?.[0] ?? null);
    },
    schema: z.number().nullable(),
    id: (_, meta) => meta.position,
    handle: (value) => void seen.push(value),
  });
  for (const value of [Uint8Array.of(255), Uint8Array.of(2), Uint8Array.of(3), null])
    broker.deliver(value);
  await made.run(UNTIL_IDLE);
  expect(seen).toEqual([255, null]);
  expect((await parked()).map((row) => [row.event_id, row.detail])).toEqual([
    ['1', 'decode failed: truncated'],
    ['2', 'no such schema'],
  ]);
});

test.for(['handle', 'handleBatch'])(
  '%s can park, wait at no cost, or refuse and still publish',
  async (kind) => {
    const { inbox, write, effects, parked, events, observed } = await setUp();
    const broker = testBroker();
    let waits = 0;
    async function decide(message, tx, ...which) {
      await write(message, tx);
      tx.publish(`${message.id} done`);
      if (message.id === 'park') tx.park(...which, 'needs a person');
      if (message.id === 'wait' && waits++ < 5) tx.retryAfter(...which, 1);
      if (message.id === 'refuse')
        tx.refuse(...which, 'no', undefined, { publish: 'declined', to: 'declines' });
    }
    const handlers = {
      handle: decide,
      async handleBatch(batch, tx) {
        for (const message of batch) await decide(message, tx, message);
        expect(tx.metaOf(batch[0]).source).toBe('test');
      },
    };
    const ids = ['first', 'park', 'refuse', 'wait', 'behind'];
    for (const id of [...ids, 'refuse']) broker.deliver({ id });
    const { source, publisher } = broker;
    await inbox({
      source,
      publisher,
      key: () => 'k',
      onPark: 'continue',
      [kind]: handlers[kind],
    }).run(UNTIL_IDLE);
    expect(await effects()).toEqual(['first', 'wait', 'behind']);
    expect(broker.published.map(({ value }) => value).sort()).toEqual([
      'behind done',
      'declined',
      'first done',
      'wait done',
    ]);
    expect(await parked()).toMatchObject([{ event_id: 'park', detail: 'needs a person' }]);
    expect(await events()).toContainEqual(
      expect.objectContaining({ event_id: 'refuse', reason: 'no' }),
    );
    expect(observed.filter(({ type }) => type === 'warning')).toEqual([]);
  },
);

test("receive returns the handler's value or choice, and takes headers", async () => {
  const { inbox, pending } = await setUp();
  const made = inbox({
    handle({ id }, tx) {
      if (id === 'park') tx.park('why');
      if (id === 'wait') tx.retryAfter(3_600_000);
      return new Map([[id, tx.meta.headers.a]]);
    },
  });
  expect(await made.receive({ id: 'm' }, { headers: { a: 'b' } })).toEqual({
    status: 'applied',
    value: new Map([['m', 'b']]),
  });
  expect(await made.receive({ id: 'park' })).toEqual({ status: 'parked', detail: 'why' });
  expect(await made.receive({ id: 'wait' })).toEqual({ status: 'received' });
  const [{ run_at, tries }] = await pending();
  expect([Math.round((run_at - Date.now()) / 600_000), tries]).toEqual([6, 0]);
});

test('by default, a message is still being tried after an hour', async () => {
  const { inbox, pending, select, state } = await setUp();
  const broker = testBroker();
  broker.deliver({ id: 'm' });
  void inbox({
    source: broker.source,
    retry: undefined,
    handle: () => Promise.reject(new Error('down')),
  }).run();
  for (let waitedMs = 0, tries = 1; waitedMs < 3_700_000; tries++) {
    await waitFor(async () => (await state()) === 'PARKED' || (await pending())[0]?.tries >= tries);
    const [stored] = await pending();
    expect(stored, `parked after ${waitedMs} ms`).toBeDefined();
    waitedMs += Math.max(stored.run_at - Date.now(), 0);
    await select(
      'UPDATE acklast.pending SET run_at = now() WHERE position = $1 AND holder IS NULL',
      [stored.position],
    );
  }
});

test('messages with one bad body are each parked if their metadata tells them apart', async () => {
  const { inbox, parked, database, effects, write } = await setUp();
  const broker = testBroker();
  const options = {
    source: broker.source,
    id: (_, { headers, key }) => headers.ce_id ?? key,
    handle: (_, tx) => write({ id: tx.eventId }, tx),
  };
  for (const _ of ['sent', 'sent again']) {
    for (const ce_id of ['a', 'b']) broker.deliver({}, { headers: { ce_id } });
    for (const key of ['c', 'd']) broker.deliver(null, { key });
  }
  await inbox(options).run(UNTIL_IDLE);
  await retryParked(
    database,
    (await parked()).map(({ id }) => Number(id)),
  );
  await inbox({ ...options, decode: () => 0, schema: z.any() }).run(UNTIL_IDLE);
  expect(await effects()).toEqual(['a', 'b', 'c', 'd']);
});

test('a bad message that carries its own ID is parked once, whatever it comes with', async () => {
  const { inbox, parked } = await setUp();
  const broker = testBroker();
  for (const key of ['a', 'b']) broker.deliver({ id: 7 }, { key, messageId: key });
  await inbox({ source: broker.source }).run(UNTIL_IDLE);
  expect(await parked()).toHaveLength(1);
});

test("a hook's error is stored and logged without the login of a URL", async () => {
  const { inbox, parked } = await setUp();
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const broker = testBroker();
  for (const n of [1, 2]) broker.deliver(n);
  async function decode(bytes) {
    throw new (`${bytes}` === '1' ? TypeError : Error)('cannot use https://me:s3cret@registry');
  }
  await inbox({ source: broker.source, decode, observe: undefined }).run(UNTIL_IDLE);
  expect(await parked()).toMatchObject(
    Array(2).fill({ detail: expect.stringContaining('https://***@registry') }),
  );
  expect(warn.mock.calls.join()).toContain('"stack"');
  expect(warn.mock.calls.join()).not.toContain('s3cret');
});

test('receive keeps every bit of a key, a header and a message ID', async () => {
  const { inbox } = await setUp();
  const made = inbox({ id: (_, meta) => `${meta.key}${meta.headers.id}${meta.messageId}` });
  for (const id of [Buffer.of(0xfe), Buffer.of(0xff)]) {
    for (const sent of [{ key: id }, { headers: { id } }, { messageId: id }])
      expect(await made.receive({ id: 'same' }, sent)).toEqual({ status: 'applied' });
  }
});

test('receive reads headers from a Map or a Request, and takes null for no header', async () => {
  const { inbox } = await setUp();
  const made = inbox({ handle: (_, tx) => tx.meta.headers });
  const forms = [new Headers({ A: '1' }), new Map([['a', '1']]), { a: '1', b: null }];
  for (const [id, headers] of forms.entries())
    expect((await made.receive({ id: `m${id}` }, { headers })).value).toEqual({ a: '1' });
  for (const headers of [['a', '1'], [{ a: '1' }], 'a: 1'])
    await expect(made.receive({ id: 'x' }, { headers })).rejects.toThrow(/headers must be/);
});

test('receive tells IDs apart in whatever form their bytes come', async () => {
  const t = await setUp();
  const inbox = t.inbox({ id: (_, { messageId }) => messageId });
  const [one, two] = [Uint8Array.of(255, 1), Uint8Array.of(255, 2)];
  const statuses = [];
  for (const messageId of [one.buffer, two.buffer, new DataView(one.buffer), two])
    statuses.push((await inbox.receive({ id: 'a' }, { messageId })).status);
  expect(statuses).toEqual(['applied', 'applied', 'duplicate', 'duplicate']);
  await expect(inbox.receive({ id: 'a' }, { messageId: { n: 1 } })).rejects.toThrow(/messageId/);
});
