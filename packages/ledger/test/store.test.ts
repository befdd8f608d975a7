import { StaleReadError } from '@acklast/core';
import { describe, expect, test } from 'vitest';
import { showEvent } from '../src/events.js';
import { stockHistory } from '../src/history.js';
import { stockInbox } from '../src/ledger.js';
import { listStock, streamHolds } from '../src/queries.js';
import { delivery, orders, useShop } from './shop.js';

const shop = useShop();

describe('a store that has stopped looking IDs up', () => {
  async function warmed(options?) {
    await shop.stock({ A: 400 });
    const inbox = stockInbox(shop.database, options);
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
  const { first } = await shop.holding('SELECT FROM acklast.balances FOR UPDATE', async () => {
    const first = shop.settle([order]).catch((error) => error);
    await shop.waitingOnLock();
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
  const { settled, free } = await shop.holding(blocker, async () => {
    const settled = shop.settle(batch);
    await shop.waitingOnLock();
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
    expect(await listStock(shop.database, { prefix: name, limit: 9 })).toMatchObject([
      { sku: name, held: 1 },
    ]);
    expect((await showEvent(shop.database, name)).records[0].movements).toMatchObject([
      { sku: name },
    ]);
    expect(
      (await stockHistory(shop.database, { sku: name, location: name, limit: 9 })).movements,
    ).toHaveLength(2);
    const holds = [];
    await streamHolds(shop.database, { sku: name }, (page) => void holds.push(...page));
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
    const page = await stockHistory(shop.database, {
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
    expect(await shop.settle(late)).toMatchObject({ count: 9, refused: 9 });
  });

  test('parks any number of conflicts with one large event', async () => {
    await shop.settle([receipt]);
    const reused = lines.slice(0, 5000).map((line) => ({ eventId: 'in', ...line }));
    expect((await shop.settle(reused)).parked).toHaveLength(5000);
  });
});
