import { SettingsError, StaleReadError } from '@acklast/core';
import { createDatabase, waitFor } from '@acklast/servers';
import { describe, expect, test } from 'vitest';
import * as store from '../../src/index.js';
import { delivery, useShop } from './shop.js';

const shop = useShop();
const orders = (prefix, length, sku = 'A') =>
  Array.from({ length }, (_, n) => ({ eventId: `${prefix}${n}`, sku, units: 1 }));
const waitingOnLock = (count = 1) =>
  waitFor(async () => {
    const waiting = `SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`;
    return (await shop.sql(waiting)).length >= count;
  });

/** Runs `during` while another session holds what `statement` locks. */
async function holding(statement, during) {
  const client = await shop.pool.connect();
  try {
    await client.query(`BEGIN; ${statement}`);
    return await during(client);
  } finally {
    await client.query('COMMIT');
    client.release();
  }
}

describe('migrations', () => {
  test('run once when several workers start at once, and refuse a newer schema', async () => {
    const created = await createDatabase();
    const database = store.connectDatabase({ url: created.url });
    try {
      const runs = await Promise.all([1, 2, 3, 4].map(() => store.migrate(database)));
      expect(runs.flat()).toEqual(['001-ledger.sql']);
      await database.withConnection((each) =>
        each.query(`INSERT INTO acklast.migrations VALUES ('999-future.sql')`),
      );
      await expect(store.migrate(database)).rejects.toThrow(/999-future.sql; upgrade acklast/);
    } finally {
      await database.close();
      await created.drop();
    }
  });
});

describe('a store that has stopped looking IDs up', () => {
  async function warmed(options?) {
    await shop.stock({ A: 400 });
    const inbox = store.stockInbox(shop.database, options);
    const settle = (messages) => inbox.settle(inbox.decode(messages.map(delivery)));
    for (const prefix of 'abc') await settle(orders(prefix, 100));
    return settle;
  }

  test('still finds a duplicate and a conflict', async () => {
    const settle = await warmed();
    const batch = [
      ...orders('d', 100),
      { eventId: 'a0', sku: 'A', units: 1 },
      { eventId: 'a1', sku: 'A', units: 2 },
    ];
    await expect(settle(batch)).rejects.toThrow(StaleReadError);
    expect(await settle(batch)).toMatchObject({
      applied: 100,
      duplicates: 1,
      parked: [{ reason: 'conflict' }],
    });
    expect(await shop.balances()).toEqual({ A: [0, 0] });
  });

  test('does not wait for stock on a duplicate', async () => {
    const settle = await warmed({ onRefusal: 'wait' });
    const batch = [...orders('d', 100), ...orders('a', 1)];
    await expect(settle(batch)).rejects.toThrow(StaleReadError);
    expect(await settle(batch)).toMatchObject({ count: 101, duplicates: 1, blocked: undefined });
  });
});

test('a stock row created during the wait for a lock is not refused as unknown', async () => {
  await shop.stock({ A: 1 });
  const order = {
    eventId: 'e',
    lines: [
      { sku: 'A', units: 1 },
      { sku: 'B', units: 1 },
    ],
  };
  const { first } = await holding('SELECT FROM acklast.balances FOR UPDATE', async () => {
    const first = shop.settle([order]).catch((error) => error);
    await waitingOnLock();
    await shop.settle([{ eventId: 'in', type: 'adjust', sku: 'B', units: 1 }]);
    return { first };
  });
  expect(await first).toBeInstanceOf(StaleReadError);
  expect((await shop.settle([order])).applied).toBe(1);
});

test('stock rows at several locations are locked in key order', async () => {
  await shop.stock({ 'A@x': 1, 'B@y': 1, 'C@x': 1 });
  const batch = ['C@x', 'B@y', 'A@x'].map((eventId) => {
    const [sku, location] = eventId.split('@');
    return { eventId, sku, location, units: 1 };
  });
  const blocker = `SELECT FROM acklast.balances WHERE sku = 'B' FOR UPDATE`;
  const { settled, free } = await holding(blocker, async () => {
    const settled = shop.settle(batch);
    await waitingOnLock();
    return {
      settled,
      free: await shop.sql('SELECT sku FROM acklast.balances FOR UPDATE SKIP LOCKED'),
    };
  });
  expect(free).toEqual([{ sku: 'C' }]);
  expect((await settled).applied).toBe(3);
});

test('names are stored exactly, whatever they contain', async () => {
  const names = [
    `'); DROP TABLE x; --`,
    '{"a",NULL}\\',
    '$slonik_1',
    '__proto__',
    '\n\t😀',
    'NULL',
    '%_',
  ];
  await shop.settle(
    names.map((name) => ({ eventId: name, type: 'adjust', sku: name, location: name, units: 2 })),
  );
  await shop.settle(
    names.map((name) => ({
      eventId: `h${name}`,
      type: 'hold',
      holdId: name,
      sku: name,
      location: name,
      units: 1,
    })),
  );
  for (const name of names) {
    expect(await store.listStock(shop.database, { prefix: name, limit: 9 })).toMatchObject([
      { sku: name, held: 1 },
    ]);
    expect((await store.showEvent(shop.database, name)).records[0].movements).toMatchObject([
      { sku: name },
    ]);
    expect(
      (await store.stockHistory(shop.database, { sku: name, location: name, limit: 9 })).movements,
    ).toHaveLength(2);
    const holds = [];
    await store.streamHolds(shop.database, { sku: name }, (page) => void holds.push(...page));
    expect(holds).toMatchObject([{ holdId: name }]);
  }
  await shop.expectClean();
});

test('history pages back through every movement, with its balance', async () => {
  await shop.stock({ A: 1000, B: 1000 });
  await shop.settle([...orders('b', 200, 'B'), ...orders('a', 600)]);
  for (const order of orders('c', 5)) await shop.settle([order]);
  const seen = [];
  let cursor: string | undefined;
  do {
    const page = await store.stockHistory(shop.database, {
      sku: 'A',
      limit: cursor ? 101 : 5,
      cursor,
    });
    seen.push(...page.movements);
    cursor = page.next;
  } while (cursor);
  const ids = [...orders('a', 600), ...orders('c', 5)].map((order) => order.eventId);
  expect(seen.pop()).toMatchObject({ kind: 'import', onHand: 1000, version: 1 });
  expect(seen.toReversed().map(({ eventId, onHand }) => [eventId, onHand])).toEqual(
    ids.map((id, n) => [id, 999 - n]),
  );
});

test('no event is decided until every due hold is freed, however many are due', async () => {
  await shop.stock({ A: 12_000 });
  await shop.settle(
    orders('h', 12_000).map((order) => ({ ...order, type: 'hold', holdId: order.eventId })),
  );
  await shop.pass(901);
  const all = [{ eventId: 'all', sku: 'A', units: 12_000 }];
  expect((await shop.settle(all)).count).toBe(0);
  expect((await shop.settle(all)).applied).toBe(1);
  await shop.expectClean();
});

describe('a batch of small messages about something large', () => {
  const lines = Array.from({ length: 10_000 }, (_, n) => ({ sku: `S${n}`, units: 1 }));
  const receipt = { eventId: 'in', type: 'adjust', lines };
  const hold = { eventId: 'h', type: 'hold', holdId: 'h', lines };

  test('confirms a large hold line by line', async () => {
    const confirms = lines.map((line) => ({
      eventId: line.sku,
      type: 'confirm',
      holdId: 'h',
      ...line,
    }));
    expect((await shop.settle([receipt, hold, ...confirms])).applied).toBe(10_002);
    expect(await shop.sql('SELECT state FROM acklast.holds')).toEqual([{ state: 'confirmed' }]);
  });

  test('ends once whole-hold confirms have used up its lines', async () => {
    await shop.settle([receipt, hold]);
    await shop.pass(901);
    await shop.settle([{ eventId: 'all', lines }]);
    const late = orders('late', 500).map(({ eventId }) => ({
      eventId,
      type: 'confirm',
      holdId: 'h',
    }));
    expect(await shop.settle(late)).toMatchObject({ count: 6, refused: 6 });
  });

  test('parks any number of conflicts with one large event', async () => {
    await shop.settle([receipt]);
    const reused = lines.slice(0, 5000).map((line) => ({ eventId: 'in', ...line }));
    expect((await shop.settle(reused)).parked).toHaveLength(5000);
  });
});

describe('import', () => {
  test('leaves existing rows unless told to set or add', async () => {
    await shop.stock({ A: 5 });
    await shop.settle(orders('e', 2));
    expect(await shop.stock({ A: 5, B: 0 })).toMatchObject({
      created: 1,
      untouched: 1,
      untouchedSample: [{ sku: 'A', onHand: 3 }],
    });
    await shop.stock({ A: 5 }, 'add');
    await shop.stock({ B: 7 }, 'set');
    expect(await shop.balances()).toEqual({ A: [8, 0], B: [7, 0] });
    await shop.expectClean();
  });

  test('changes nothing when a late row is repeated', async () => {
    const rows = Array.from({ length: 6000 }, (_, n) => ({ line: n + 2, sku: `S${n}`, units: 1 }));
    const repeated = [...rows, { line: 7000, sku: 'S999', units: 2 }];
    await expect(store.importStock(shop.database, repeated)).rejects.toThrow(
      /line 7000.*line 1001/,
    );
    expect(await shop.balances()).toEqual({});
  });
});

describe('outcomes', () => {
  test('are written by an import and by a retry too', async () => {
    await shop.announce();
    await shop.stock({ A: 5 });
    await shop.settle([{ key: 'B', body: { eventId: 'e', sku: 'A', units: 1 } }]);
    const [{ id }] = await store.listParked(shop.database, { limit: 1 });
    await store.retryParked(shop.database, id, { ignoreKey: true });
    expect(await shop.outcomes()).toMatchObject([
      { type: 'import', outcome: 'applied', balances: [{ sku: 'A', onHand: 5, version: 1 }] },
      { eventId: 'e', outcome: 'parked', reason: 'key_mismatch' },
      { eventId: 'e', outcome: 'applied', balances: [{ onHand: 4, version: 2 }] },
    ]);
  });

  test('leave out detail past 512 KiB, and say so', async () => {
    await shop.announce();
    const lines = Array.from({ length: 10_000 }, (_, n) => ({ sku: `S${n}`, units: 1 }));
    await shop.settle([{ eventId: 'big', type: 'adjust', lines }]);
    expect(await shop.outcomes()).toEqual([
      {
        outcomeId: expect.any(String),
        eventId: 'big',
        type: 'adjust',
        outcome: 'applied',
        detailOmitted: true,
      },
    ]);
  });

  test('are not on until a transaction that began without them has ended', async () => {
    await shop.stock({ A: 5 });
    const { running } = await holding('SELECT FROM acklast.balances FOR UPDATE', async () => {
      const settling = shop.settle(orders('e', 1), { timeoutMs: 60_000 });
      await waitingOnLock();
      const running = Promise.all([settling, shop.announce()]);
      await waitingOnLock(2);
      return { running };
    });
    await running;
    await shop.settle(orders('f', 1));
    expect(await shop.outcomes()).toMatchObject([{ eventId: 'f0' }]);
  });

  test('drop a trace header that no broker would take', async () => {
    await shop.stock({ A: 5 });
    await shop.announce();
    const inbox = store.stockInbox(shop.database);
    const traced = orders('e', 2).map((order, n) => {
      return {
        ...delivery(order),
        trace: { traceparent: 'p', tracestate: 'x'.repeat(n * 800_000) },
      };
    });
    await inbox.settle(inbox.decode(traced));
    const [{ heads }] = await shop.sql('SELECT heads::json FROM acklast.outbox');
    expect(heads.map((head) => head[2]?.traceparent)).toEqual(['p', undefined]);
  });

  test('cannot be turned off while some are unsent', async () => {
    await shop.announce();
    await shop.stock({ A: 5 });
    await expect(store.setDestination(shop.database, null)).rejects.toThrow(SettingsError);
    expect(await store.inboxStatus(shop.database)).toMatchObject([
      { outboxMessages: 1, destination: { name: 'outcomes' } },
    ]);
  });
});

describe('repair', () => {
  const conflict = { eventId: 'e0', sku: 'A', units: 2 };
  const parked = () => store.listParked(shop.database, { limit: 9 });

  test('a conflict applies once under a new ID, and a replay does not park it again', async () => {
    await shop.stock({ A: 5 });
    await shop.settle([...orders('e', 1), conflict]);
    const [{ id }] = await parked();
    expect((await store.showParked(shop.database, id)).conflict.fields).toEqual(['units']);
    expect(await store.retryParked(shop.database, id)).toMatchObject({ status: 'still_parked' });
    expect(await store.retryParked(shop.database, id, { as: 'e0' })).toMatchObject({
      status: 'still_parked',
    });
    const retries = await Promise.all(
      ['x', 'y'].map((as) => store.retryParked(shop.database, id, { as })),
    );
    expect(retries.map((each) => each.status).sort()).toEqual(['applied', 'not_found']);
    await shop.settle([conflict]);
    expect(await parked()).toEqual([]);
    expect(await shop.balances()).toEqual({ A: [2, 0] });
  });

  test('a retry does not deadlock with a worker that meets the same message', async () => {
    await shop.stock({ A: 5 });
    await shop.settle([...orders('e', 1), conflict]);
    const [{ id }] = await parked();
    const { both } = await holding('SELECT FROM acklast.balances FOR UPDATE', async () => {
      const replay = shop.settle([...orders('f', 1), conflict], { timeoutMs: 60_000 });
      await waitingOnLock();
      const both = Promise.all([replay, store.retryParked(shop.database, id, { as: 'x' })]);
      await waitingOnLock(2);
      return { both };
    });
    expect(await both).toMatchObject([{ applied: 1 }, { status: 'applied' }]);
  });

  test('a discarded message is not parked again', async () => {
    await shop.settle(['junk']);
    expect(await store.discardParked(shop.database, [(await parked())[0].id])).toBe(1);
    expect((await shop.settle(['junk'])).count).toBe(1);
    expect(await parked()).toEqual([]);
  });

  test('a waiting event holds up only those behind it, until it is refused', async () => {
    await shop.stock({ A: 1 });
    const batch = [
      ...orders('e', 2),
      'junk',
      { eventId: 'in', type: 'adjust', sku: 'A', units: 1 },
    ];
    expect(await shop.settle(batch, { onRefusal: 'wait' })).toMatchObject({ count: 1, parked: [] });
    expect((await store.showEvent(shop.database, 'e1')).blocking).toHaveLength(1);
    expect(await store.refuseEvent(shop.database, 'e0')).toBe('not_blocking');
    expect(await store.refuseEvent(shop.database, 'e1')).toBe('refused');
    expect(await shop.settle(batch.slice(1), { onRefusal: 'wait' })).toMatchObject({
      count: 3,
      duplicates: 1,
    });
  });
});

describe('audit', () => {
  const copyPage = `INSERT INTO acklast.journal SELECT id + $1, written_at, entries FROM acklast.journal ORDER BY id DESC LIMIT 1`;
  test.for([
    ['UPDATE acklast.balances SET on_hand = on_hand + 1', 'but its movements give'],
    ['DELETE FROM acklast.balances', 'no stock row'],
    [`UPDATE acklast.holds SET state = 'released'`, 'open holds add up to 0'],
    [`DELETE FROM acklast.markers WHERE event_id = 'e0'`, 'not on record'],
    ['DELETE FROM acklast.imports', 'not on record'],
    [`UPDATE acklast.markers SET reason = 'overflow'`, 'refused but has movements'],
    ['UPDATE acklast.markers SET reason = NULL', 'applied but has no movements'],
    [copyPage.replace('$1', '1'), 'two sets of movements'],
    [copyPage.replace('$1', '1024'), 'two sets of movements'],
  ])('notices %s', async ([damage, problem]) => {
    await shop.stock({ A: 2 });
    await shop.settle([
      { eventId: 'h', type: 'hold', holdId: 'h', sku: 'A', units: 1 },
      ...orders('e', 2),
    ]);
    expect(await store.audit(shop.database)).toMatchObject({
      clean: true,
      applied: 2,
      refused: 1,
      openHolds: 1,
    });
    await shop.sql(damage);
    const report = await store.audit(shop.database);
    expect(report.clean).toBe(false);
    expect(report.drift.map((each) => each.problem).join('\n')).toContain(problem);
  });

  test('is clean when a worker commits between its checks', async () => {
    await shop.stock({ A: 100 });
    let sent = 0;
    const interleaved = {
      withConnection: (work) =>
        shop.database.withConnection((connection) =>
          work({
            async query(text, values) {
              await shop.settle([
                { eventId: `h${sent}`, type: 'hold', holdId: `h${sent++}`, sku: 'A', units: 1 },
              ]);
              return connection.query(text, values);
            },
          }),
        ),
    };
    const report = await store.audit(interleaved);
    expect(report).toMatchObject({ clean: true, openHolds: report.applied });
    expect(sent).toBeGreaterThan(report.applied);
  });
});
