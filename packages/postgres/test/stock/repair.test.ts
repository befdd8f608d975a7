import { describe, expect, test } from 'vitest';
import * as store from '../../src/index.js';
import { orders, useShop } from './shop.js';

const shop = useShop();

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
    const { both } = await shop.holding('SELECT FROM acklast.balances FOR UPDATE', async () => {
      const replay = shop.settle([...orders('f', 1), conflict], { timeoutMs: 60_000 });
      await shop.waitingOnLock();
      const both = Promise.all([replay, store.retryParked(shop.database, id, { as: 'x' })]);
      await shop.waitingOnLock(2);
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
