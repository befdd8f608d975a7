import { SettingsError } from '@acklast/core';
import { inboxStatus, listParked, setDestination } from '@acklast/postgres';
import { describe, expect, test } from 'vitest';
import { stockInbox } from '../src/ledger.js';
import { retryParked } from '../src/repair.js';
import { STOCK } from '../src/schema.js';
import { delivery, orders, useShop } from './shop.js';

const shop = useShop();

describe('outcomes', () => {
  test('are written by an import and by a retry too', async () => {
    await shop.announce();
    await shop.stock({ A: 5 });
    await shop.settle([{ key: 'B', body: { eventId: 'e', sku: 'A', units: 1 } }]);
    const [{ id }] = await listParked(shop.database, { limit: 1 });
    await retryParked(shop.database, [id], { ignoreKey: true });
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
    const { running } = await shop.holding('SELECT FROM acklast.balances FOR UPDATE', async () => {
      const settling = shop.settle(orders('e', 1), { timeoutMs: 60_000 });
      await shop.waitingOnLock();
      const running = Promise.all([settling, shop.announce()]);
      await shop.waitingOnLock(2);
      return { running };
    });
    await running;
    await shop.settle(orders('f', 1));
    expect(await shop.outcomes()).toMatchObject([{ eventId: 'f0' }]);
  });

  test('drop a trace header that no broker would take', async () => {
    await shop.stock({ A: 5 });
    await shop.announce();
    const inbox = stockInbox(shop.database);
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
    await expect(setDestination(shop.database, STOCK, null)).rejects.toThrow(SettingsError);
    expect(await inboxStatus(shop.database)).toMatchObject([
      { outboxMessages: 1, destination: { name: 'outcomes' } },
    ]);
  });
});
