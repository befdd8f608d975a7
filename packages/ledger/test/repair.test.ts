import { discardParked, inboxStatus, listParked, showParked } from '@acklast/postgres';
import { describe, expect, test } from 'vitest';
import { showEvent } from '../src/events.js';
import { stockInbox } from '../src/ledger.js';
import { refuseEvent, retryParked } from '../src/repair.js';
import { delivery, orders, useShop } from './shop.js';

const shop = useShop();

const retry = async (id, options?) => (await retryParked(shop.database, [id], options))[0];
const retryAll = async (options?) => {
  const ids = (await listParked(shop.database, { limit: 1e6 })).map(({ id }) => id);
  return (await retryParked(shop.database, ids, options)).map((each) => each.reason ?? each.status);
};
const misKeyed = (events) => events.map((body) => ({ key: 'wrong', body }));

describe('repair', () => {
  const conflict = { eventId: 'e0', sku: 'A', units: 2 };
  const parked = () => listParked(shop.database, { limit: 9 });

  test('a conflict applies once under a new ID, and a replay does not park it again', async () => {
    await shop.stock({ A: 5 });
    await shop.settle([...orders('e', 1), conflict]);
    const [{ id }] = await parked();
    expect((await showParked(shop.database, id)).conflict.fields).toEqual(['units']);
    expect(await retry(id)).toMatchObject({ status: 'still_parked' });
    expect(await retry(id, { as: 'e0' })).toMatchObject({
      status: 'still_parked',
    });
    const retries = await Promise.all(['x', 'y'].map((as) => retry(id, { as })));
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
      const both = Promise.all([replay, retry(id, { as: 'x' })]);
      await shop.waitingOnLock(2);
      return { both };
    });
    expect(await both).toMatchObject([{ applied: 1 }, { status: 'applied' }]);
  });

  test('a discarded message is not parked again', async () => {
    await shop.settle(['junk']);
    expect(await discardParked(shop.database, [(await parked())[0].id])).toBe(1);
    expect((await shop.settle(['junk'])).count).toBe(1);
    expect(await parked()).toEqual([]);
  });

  test('a new ID that an equal event has used is taken, and the order stays parked', async () => {
    await shop.stock({ A: 9 });
    await shop.settle([...orders('e', 1), conflict, { ...conflict, eventId: 'other' }]);
    const [{ id }] = await parked();
    expect(await retry(id, { as: 'other' })).toEqual({
      status: 'still_parked',
      reason: 'conflict',
      detail: 'that ID is taken by another event',
    });
    expect(await parked()).toMatchObject([{ id, eventId: 'e0' }]);
  });

  test('messages that were parked together are retried in the order that they came', async () => {
    await shop.stock({ A: 5 });
    await shop.settle(misKeyed(orders('e', 10)));
    expect(await retryAll({ ignoreKey: true })).toEqual([
      ...Array(5).fill('applied'),
      ...Array(5).fill('insufficient_stock'),
    ]);
    const applied = `SELECT event_id FROM acklast.events WHERE outcome = 'applied' ORDER BY 1`;
    expect((await shop.sql(applied)).map((row) => row.event_id)).toEqual([
      'e0',
      'e1',
      'e2',
      'e3',
      'e4',
    ]);
  });

  test('retries share transactions, and each gets its own result', async () => {
    await shop.stock({ A: 3000 });
    await shop.settle([...misKeyed(orders('e', 3000)), 'junk', ...orders('e', 1)]);
    await shop.settle(orders('e', 1));
    const results = await retryAll({ ignoreKey: true });
    expect(results).toEqual(['duplicate', ...Array(2999).fill('applied'), 'invalid']);
    expect(await shop.sql('SELECT DISTINCT batch FROM acklast.markers')).toHaveLength(2);
    expect(await parked()).toMatchObject([{ reason: 'invalid' }]);
    await shop.expectClean();
  });

  test('large messages are retried a part at a time', async () => {
    await shop.stock({ A: 12 });
    await shop.settle(
      misKeyed(orders('e', 12).map((order) => ({ ...order, note: 'x'.repeat(1e6) }))),
    );
    expect(await retryAll({ ignoreKey: true })).toEqual(Array(12).fill('applied'));
  });

  test('a retry on an empty ledger changes nothing, and blocks no one', async () => {
    await shop.settle(misKeyed(orders('e', 2)));
    expect(await retryAll({ ignoreKey: true })).toEqual(['unknown_sku', 'unknown_sku']);
    expect(await inboxStatus(shop.database)).toMatchObject([{ parked: 2, blocking: [] }]);
  });

  test('discarding leaves nothing of the message but its ID', async () => {
    await shop.stock({ A: 5 });
    const secrets = [
      'not JSON, but secret',
      { ...conflict, sku: 'secret' },
      { key: 'secret', body: conflict },
    ];
    await shop.settle([...orders('e', 1), ...secrets]);
    const ids = (await parked()).map(({ id }) => id);
    expect(await discardParked(shop.database, ids)).toBe(3);
    await shop.settle(secrets);
    expect(await parked()).toEqual([]);
    const left = await shop.sql(`SELECT *, encode(payload, 'escape') FROM acklast.rejections`);
    expect(JSON.stringify(left)).not.toContain('secret');
  });

  test('an event that has an outcome is not announced as parked when it comes again', async () => {
    await shop.stock({ A: 500 });
    await shop.announce();
    const inbox = stockInbox(shop.database);
    const settle = (messages) => inbox.settle(inbox.decode(messages.map(delivery)));
    await settle([...orders('a', 100), ...misKeyed(orders('a', 1))]);
    await settle(orders('b', 100));
    // By now the store looks up no ID that it takes for new.
    await settle([...orders('c', 100), ...misKeyed([...orders('b', 1), ...orders('z', 1)])]);
    const announced = (await shop.outcomes()).filter(({ outcome }) => outcome === 'parked');
    expect(announced.map(({ eventId }) => eventId)).toEqual(['z0']);
    expect(await parked()).toHaveLength(3);
  });

  test('a waiting event holds up only those behind it, until it is refused', async () => {
    await shop.stock({ A: 1 });
    const batch = [
      ...orders('e', 2),
      'junk',
      { eventId: 'in', type: 'adjust', sku: 'A', units: 1 },
    ];
    expect(await shop.settle(batch, { onRefusal: 'wait' })).toMatchObject({ count: 1, parked: [] });
    expect((await showEvent(shop.database, 'e1')).blocking).toHaveLength(1);
    expect(await refuseEvent(shop.database, 'e0')).toBe('not_blocking');
    expect(await refuseEvent(shop.database, 'e1')).toBe('refused');
    expect(await shop.settle(batch.slice(1), { onRefusal: 'wait' })).toMatchObject({
      count: 3,
      duplicates: 1,
    });
  });

  test('is not refused once stock covers it', async () => {
    await shop.stock({ A: 1 });
    const order = [{ eventId: 'two', sku: 'A', units: 2 }];
    await shop.settle(order, { onRefusal: 'wait' });
    await shop.stock({ A: 1 }, 'add');
    expect(await refuseEvent(shop.database, 'two')).toBe('not_blocking');
    expect((await showEvent(shop.database, 'two')).records).toEqual([]);
    expect(await shop.settle(order, { onRefusal: 'wait' })).toMatchObject({ applied: 1 });
  });
});
