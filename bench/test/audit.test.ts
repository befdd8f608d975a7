import { expect, test } from 'vitest';
import { auditRun, readOpening, WrongLedger } from '../src/audit.js';
import { withCleanup } from '../src/cleanup.js';
import { settle, stockedLedger } from '../src/database.js';
import { acklastLedger } from '../src/ledgers.js';
import { withBadMessages } from '../src/workloads/synthetic.js';

test('the audit passes a right ledger and voids a wrong one', () =>
  withCleanup(async (defer) => {
    const { pool } = await stockedLedger(defer);
    const opening = await readOpening(pool, acklastLedger);
    const load = withBadMessages(400);
    const audit = () => auditRun(pool, acklastLedger, opening, load);

    await settle(pool, load.messages.slice(1));
    await expect(audit()).rejects.toThrow('the number of events on record is 395, not 396');

    await settle(pool, load.messages);
    await expect(audit()).resolves.toBeUndefined();

    await pool.query(`UPDATE acklast.balances SET on_hand = on_hand - 1 WHERE sku = 'SKU-0000007'`);
    await expect(audit()).rejects.toThrow(WrongLedger);
    await expect(audit()).rejects.toThrow('the stock of SKU-0000007');
  }));
