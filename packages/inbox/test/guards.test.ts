import { setImmediate } from 'node:timers/promises';
import { sql } from 'slonik';
import { describe, expect, test } from 'vitest';
import { HandlerMisuseError } from '../src/handler/failure.js';
import { statementKind } from '../src/handler/statement-kind.js';
import { gate, messages, POOLS, useDatabase } from './support.js';

const setUp = useDatabase();

const CONTROLS = [
  'COMMIT',
  'commit work',
  'COMMIT AND CHAIN',
  'END',
  'end transaction',
  'ROLLBACK',
  'rollback and chain',
  'ABORT',
  'BEGIN',
  'START TRANSACTION',
  "PREPARE TRANSACTION 'x'",
  ' \n\t;; CoMmIt ;',
  '-- note\nCOMMIT',
  '/* a /* nested */ comment */COMMIT',
  'ROLLBACK/* to */',
  'SELECT 1;COMMIT',
  "SELECT '\\'; COMMIT",
  "SELECT E'\\''; COMMIT",
  'SELECT $a$ $$ $a$; END',
  'SELECT 1 AS a$b$; COMMIT; SELECT 1 AS c$b$',
  'SAVEPOINT a; ROLLBACK TO a; ROLLBACK',
  'BEGIN; SELECT 1; COMMIT',
  'BEGIN ISOLATION LEVEL SERIALIZABLE',
  'SET TRANSACTION ISOLATION LEVEL REPEATABLE READ',
  'SET TRANSACTION READ ONLY',
  "COMMIT PREPARED 'x'",
  'ROLLBACK TO SAVEPOINT acklast_0',
  'RELEASE "acklast_0"',
];

test.each([
  "SELECT 'a; COMMIT'",
  'SELECT 1 AS "x; end"',
  'SELECT CASE WHEN true THEN 1 END',
  'DO $$ BEGIN PERFORM 1; END $$',
  'SELECT 1 -- ; COMMIT',
  "SELECT E'\\'; COMMIT'",
  'PREPARE named AS SELECT 1',
])('%s is not taken for transaction control', (text) => {
  expect(statementKind(text)).toBe('ordinary');
});

describe.each(POOLS)('on a %s pool', (kind) => {
  const viaClient = (client, text) =>
    client.query(kind === 'pg' ? text : Object.freeze({ ...sql.unsafe`SELECT`, sql: text }));

  /** Runs `mistake` after the write of the middle message, which alone must fail, with `detail`. */
  async function expectContained(mistake, detail) {
    const t = await setUp(kind);
    await t.drain(messages('a', 'bad', 'c'), {
      retry: { maxTries: 1 },
      async handle(message, tx) {
        await t.write(message, tx);
        if (message.id === 'bad') await mistake(tx, t);
      },
    });
    expect(await t.effects()).toEqual(['a', 'c']);
    expect((await t.events()).map((row) => row.event_id)).toEqual(['a', 'c']);
    expect(await t.parked()).toMatchObject([
      { event_id: 'bad', reason: 'handler_failed', detail: expect.stringMatching(detail) },
    ]);
  }

  test('control of the transaction itself is rejected in every spelling, even if the handler catches it', async () => {
    const t = await setUp(kind);
    const inbox = t.inbox({
      async handle(message, tx) {
        await t.write(message, tx);
        const sent = message.client ? viaClient(tx.client, message.text) : tx.query(message.text);
        await sent.catch(() => undefined);
      },
    });
    for (const text of CONTROLS) {
      for (const client of [false, true]) {
        await expect(inbox.receive({ id: 'a', text, client }), text).rejects.toThrow(
          HandlerMisuseError,
        );
      }
    }
    expect([await t.effects(), await t.events()]).toEqual([[], []]);
  });

  /** Sends each step in turn, and swallows errors. A step in lower case is a write. */
  async function script(steps, tx, t) {
    for (const step of steps) {
      await (/^[a-z]+$/.test(step) ? t.write({ id: step }, tx) : tx.query(step)).catch(() => {});
    }
  }

  test.each([
    [['BEGIN', 'kept', 'COMMIT', 'START TRANSACTION', 'undone', 'ROLLBACK'], ['kept']],
    [['BEGIN WORK;', 'undone', 'SELECT 1 / 0', 'ABORT', 'kept'], ['kept']],
    [['BEGIN', 'SET TRANSACTION ISOLATION LEVEL READ COMMITTED', 'kept', 'END'], ['kept']],
    [['BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY', 'COMMIT', 'kept'], ['kept']],
    [['BEGIN', 'SET TRANSACTION READ ONLY', 'refused', 'ROLLBACK', 'kept'], ['kept']],
    [['BEGIN', 'kept', 'SAVEPOINT a', 'undone', 'ROLLBACK TO a', 'COMMIT'], ['kept']],
  ])('a nested transaction is a savepoint: %j', async (steps, kept) => {
    const t = await setUp(kind);
    await t.drain(messages('a', 'b'), { handle: (_, tx) => script(steps, tx, t) });
    expect(await t.effects()).toEqual([...kept, ...kept]);
  });

  test.each([
    [['BEGIN', 'x', 'COMMIT', 'COMMIT'], /COMMIT with no BEGIN/],
    [['BEGIN', 'x'], /left open/],
    [['BEGIN', 'BEGIN', 'COMMIT', 'COMMIT'], /still open/],
    [['BEGIN', 'x; COMMIT'], /a query of its own/],
    [['BEGIN', 'COMMIT AND CHAIN'], /may not send COMMIT AND CHAIN/],
    [['BEGIN', 'SET TRANSACTION ISOLATION LEVEL SERIALIZABLE', 'COMMIT'], /cannot be SERIALIZABLE/],
    [['BEGIN READ ONLY', 'x', 'COMMIT'], /read-only/],
    [['BEGIN', 'SELECT 1 / 0', 'COMMIT', 'ROLLBACK'], /division by zero/],
    [['SELECT 1 / 0', 'BEGIN', 'ROLLBACK'], /division by zero/],
  ])('%j fails the message', (steps, detail) =>
    expectContained((tx, t) => script(steps, tx, t), detail),
  );

  test('a rollback cannot leave a publish behind', () =>
    expectContained(async (tx) => {
      await tx.query('BEGIN');
      tx.publish({});
      await tx.query('ROLLBACK');
    }, /tx\.publish from outside it/));

  test('a refusal in a nested transaction stands', async () => {
    const t = await setUp(kind);
    const handle = (_, tx) => script(['BEGIN', 'x'], tx, t).then(() => tx.refuse('no'));
    expect(await t.inbox({ handle }).receive({ id: 'a' })).toMatchObject({ status: 'refused' });
    expect(await t.effects()).toEqual([]);
  });

  test('tx throws once its handler has ended', async () => {
    const t = await setUp(kind);
    const kept = [];
    await t.inbox({ handle: (_, tx) => kept.push(tx, tx.client) }).receive({ id: 'a' });
    const [tx, client] = kept;
    const ended = 'after its handler had ended';
    await expect(t.write({ id: 'late' }, tx)).rejects.toThrow(ended);
    await expect(viaClient(client, 'SELECT 1')).rejects.toThrow(ended);
    expect(() => tx.publish({})).toThrow(ended);
    expect(() => tx.refuse('late')).toThrow(ended);
    expect(await t.effects()).toEqual([]);
  });

  test('a swallowed SQL error fails the message', () =>
    expectContained((tx) => tx.query('SELECT 1 / 0').catch(() => undefined), /division by zero/));

  test('a swallowed error in the first statement fails the message, and no other', async () => {
    const t = await setUp(kind);
    const circular = {};
    Object.assign(circular, { circular });
    const values = {
      syntax: ['SELEC $1', [1]],
      count: ['SELECT $1, $2', [1]],
      unsendable: [t.insert, [circular]],
    };
    await t.drain(messages('a', 'syntax', 'b', 'count', 'c', 'unsendable', 'd'), {
      handle: ({ id }, tx) => tx.query(...(values[id] ?? [t.insert, [id]])).catch(() => undefined),
    });
    expect(await t.effects()).toEqual(['a', 'b', 'c', 'd']);
    expect((await t.parked()).map((row) => row.event_id).sort()).toEqual(
      Object.keys(values).sort(),
    );
  });

  test('an unawaited query fails the message', () =>
    expectContained((tx, t) => void t.write({ id: 'stray' }, tx), /await every query/));

  test('so does a chain of them that starts late, with no unhandled rejection', () =>
    expectContained((tx, t) => {
      void (async () => {
        for (let hop = 0; hop < 20; hop++) await null;
        for (const id of ['one', 'two', 'three']) await t.write({ id }, tx);
      })();
    }, /await every query/));

  test('a query on the outer pool fails the message, and is not sent', () =>
    expectContained(async (_, t) => {
      await setImmediate();
      await viaClient(t.pool, `INSERT INTO ${t.name} (id) VALUES ('escaped')`).catch(
        () => undefined,
      );
    }, /pool\.query\(\) inside a handler would escape/));

  test('so does taking a connection from it', () =>
    expectContained(
      (_, t) => t.pool.connect(async () => {}),
      /pool\.connect\(\) inside a handler/,
    ));

  test('the pool works for other code while a handler runs', async () => {
    const t = await setUp(kind);
    const [entered, leave] = [gate(), gate()];
    const handle = () => {
      entered.open();
      return leave.opened;
    };
    const received = t.inbox({ handle }).receive({ id: 'a' });
    await entered.opened;
    expect((await viaClient(t.pool, 'SELECT 1 AS one')).rows).toEqual([{ one: 1 }]);
    leave.open();
    expect(await received).toEqual({ status: 'applied' });
  });

  test('a handler that has timed out can use neither tx nor the pool', async () => {
    const t = await setUp(kind);
    const late = gate();
    let results: Promise<PromiseSettledResult<unknown>[]> | undefined;
    const handle = (message, tx) => {
      results = late.opened.then(() =>
        Promise.allSettled([t.write(message, tx), viaClient(t.pool, 'SELECT 1')]),
      );
      return results;
    };
    await expect(t.inbox({ handle, timeoutMs: 20 }).receive({ id: 'a' })).rejects.toThrow(
      'timed out',
    );
    late.open();
    const misuse = { reason: expect.any(HandlerMisuseError) };
    expect(await results).toMatchObject([misuse, misuse]);
  });

  test("a handler recovers with a savepoint of its own, and cannot reach another's", async () => {
    const t = await setUp(kind);
    await t.drain(messages('a', 'stray', 'c'), {
      async handle(message, tx) {
        if (message.id !== 'stray') await tx.query('SAVEPOINT mine');
        await tx.query('SELECT 1 / 0').catch(() => tx.query('ROLLBACK TO mine'));
        await t.write(message, tx);
      },
    });
    expect(await t.effects()).toEqual(['a', 'c']);
    expect(await t.parked()).toMatchObject([{ event_id: 'stray' }]);
  });
});

test("slonik's client keeps its methods", async () => {
  const t = await setUp('slonik');
  const inbox = t.inbox({
    async handle(message, { client }) {
      await expect(client.one(sql.unsafe`SELECT 1 WHERE false`)).rejects.toThrow();
      await client.query(
        sql.unsafe`INSERT INTO ${sql.identifier([t.name])} (id) VALUES (${message.id})`,
      );
    },
  });
  await inbox.receive({ id: 'a' });
  expect(await t.effects()).toEqual(['a']);
});

test("slonik's transactions nest, and take turns", async () => {
  const t = await setUp('slonik');
  const write = (client, id) =>
    client.query(sql.unsafe`INSERT INTO ${sql.identifier([t.name])} (id) VALUES (${id})`);
  const failing = (client) =>
    client.transaction((inner) =>
      write(inner, 'undone').then(() => write(inner, sql.fragment`1 / 0`)),
    );
  const inbox = t.inbox({
    handle: (_, { client }) =>
      Promise.allSettled([
        failing(client),
        client.transaction(async (outer) => {
          await failing(outer).catch(() => write(outer, 'outer'));
          await outer.transaction((inner) => write(inner, 'inner'));
        }),
        failing(client),
      ]),
  });
  expect(await inbox.receive({ id: 'a' })).toMatchObject({ status: 'applied' });
  expect(await t.effects()).toEqual(['outer', 'inner']);
});

test("pg's client takes every form of query but a callback", async () => {
  const t = await setUp('pg');
  const text = 'SELECT $1::int AS n';
  const forms = {
    plain: [text, [1]],
    arrays: [{ text, values: [2], rowMode: 'array' }],
    named: [{ text, name: 'named' }, [3]],
    callback: [text, [4], () => {}],
  };
  const results = [];
  await t.drain(messages(...Object.keys(forms)), {
    handle: async ({ id }, tx) => results.push(await tx.client.query(...forms[id])),
  });
  expect(results).toMatchObject([
    { command: 'SELECT', rowCount: 1, rows: [{ n: 1 }] },
    { rows: [[2]] },
    { rows: [{ n: 3 }] },
  ]);
  expect(await t.parked()).toMatchObject([{ detail: expect.stringContaining('no callback') }]);
});
