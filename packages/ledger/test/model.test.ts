import { describe, expect, test } from 'vitest';
import { testModel } from '../../core/test/ledger/model-tests.js';
import { useShop } from './shop.js';

const shop = useShop();
testModel(shop, 25);
describe('pruned at random points', () => testModel(shop, 10, shop.prune));

test('a flash sale of 100,000 holds on 1,000 units grants exactly 1,000', async () => {
  await shop.stock({ ticket: 1000 });
  const holdsOf = (worker) =>
    Array.from({ length: 25_000 }, (_, n) => {
      return {
        eventId: `${n}-${worker}`,
        type: 'hold',
        holdId: `h${n}-${worker}`,
        sku: 'ticket',
        units: 1,
      };
    });
  const faults = await Promise.all([0, 1, 2, 3].map((worker) => shop.work(holdsOf(worker), 400)));
  expect(faults.flat()).toEqual([]);
  expect(
    await shop.sql('SELECT reason, count(*)::int FROM acklast.events GROUP BY 1 ORDER BY 1'),
  ).toEqual([
    { reason: 'insufficient_stock', count: 99_000 },
    { reason: null, count: 1000 },
  ]);
  expect(await shop.balances()).toEqual({ ticket: [1000, 1000] });
  await shop.expectClean();
});

test('workers that take the same rows and IDs in opposite orders never deadlock', async () => {
  const skus = Array.from({ length: 300 }, (_, n) => `S${n}`);
  const events = skus.flatMap((sku) => [
    { eventId: `in-${sku}`, type: 'adjust', sku, units: 1 },
    { eventId: `bad-${sku}`, sku, units: 0 },
    { eventId: `free-${sku}`, type: 'release', holdId: sku },
  ]);
  const runs = [events, events.toReversed(), events, events.toReversed()];
  const faults = await Promise.all(
    runs.map((run, worker) => shop.work(run, worker < 2 ? 900 : 150)),
  );
  expect(faults.flat()).toEqual([]);
  expect(await shop.balances()).toEqual(Object.fromEntries(skus.map((sku) => [sku, [1, 0]])));
  await shop.expectClean();
});
