import { stockInbox } from '@acklast/ledger/runtime';
import { connectDatabase } from '@acklast/postgres';
import { createDatabase } from '@acklast/servers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Ledger } from '../src/ledger.js';
import { OutcomeCheck } from '../src/outcomes.js';
import { checkResults } from '../src/report.js';
import type { Result } from '../src/run.js';
import { eventId, type Message, Workload } from '../src/workload.js';

const EVENTS = 200;
const CLEAN = { lost: 0, appliedTwice: 0, earlyConfirms: 0, wrongBalances: 0 };

describe('the tally', () => {
  async function stockedLedger() {
    const workload = new Workload(1, EVENTS);
    const { url, drop } = await createDatabase();
    const ledger = new Ledger(() => url);
    const database = connectDatabase({ url });
    onTestFinished(() => Promise.all([database.close(), ledger.close()]).then(drop));
    await ledger.prepare(workload);
    const inbox = stockInbox(database);
    const messages = [...new Set(workload.next(EVENTS))];
    return {
      ledger,
      messages,
      reserve: messages.find(({ ordered }) => !ordered) as Message,
      confirm: messages.find(({ payload }) => payload.includes('confirm')) as Message,
      sql: (text: string) => database.withConnection(({ query }) => query(text)),
      async apply(some: Message[]) {
        const deliveries = some.map(({ payload }) => ({ payload: Buffer.from(payload) }));
        await inbox.settle(await inbox.decode(deliveries));
      },
      tally: () => ledger.tally(workload),
    };
  }

  test('is clean when each event is applied once, in order', async () => {
    const { ledger, messages, apply, tally } = await stockedLedger();
    await apply([...messages, ...messages]);
    expect(await tally()).toEqual(CLEAN);
    expect(await ledger.has(0, EVENTS)).toBe(true);
  });

  test('finds a lost event', async () => {
    const { ledger, messages, reserve, apply, tally } = await stockedLedger();
    await apply(messages.filter((message) => message !== reserve));
    expect(await tally()).toEqual({ ...CLEAN, lost: 1, wrongBalances: 1 });
    expect(await ledger.has(0, EVENTS)).toBe(false);
  });

  test('finds an event that was applied twice', async () => {
    const { messages, reserve, apply, sql, tally } = await stockedLedger();
    await apply([reserve]);
    await sql('DELETE FROM acklast.markers');
    await apply(messages);
    expect(await tally()).toEqual({ ...CLEAN, appliedTwice: 1, wrongBalances: 1 });
  });

  test('finds a confirm that overtook its hold', async () => {
    const { messages, confirm, apply, tally } = await stockedLedger();
    await apply([confirm, ...messages]);
    expect(await tally()).toEqual({ ...CLEAN, earlyConfirms: 1, wrongBalances: 1 });
  });

  test.each(['on_hand', 'held'])('finds a wrong %s', async (column) => {
    const { messages, apply, sql, tally } = await stockedLedger();
    await apply(messages);
    await sql(`UPDATE acklast.balances SET ${column} = ${column} + 1 WHERE sku = 'sku-0'`);
    expect(await tally()).toEqual({ ...CLEAN, wrongBalances: 1 });
  });
});

const outcome = (serial: number, fields = {}) => {
  return { outcomeId: 'a', eventId: eventId(serial), outcome: 'applied', ...fields };
};

test.each([
  ['repeated', [outcome(1), outcome(1)], 0],
  ['missing', [], 1],
  ['a refusal', [outcome(1, { outcome: 'refused' }), outcome(1)], 1],
  ['announced under two IDs', [outcome(1), outcome(1, { outcomeId: 'b' }), outcome(1)], 1],
  ['of no event', [outcome(1), outcome(2)], 1],
])('judges an outcome that is %s', (_, outcomes, wrong) => {
  const check = new OutcomeCheck(2);
  for (const each of [outcome(0), ...outcomes]) {
    check.add({ payload: Buffer.from(JSON.stringify(each)) });
  }
  expect(check.wrong).toBe(wrong);
});

test.each([
  [{ lost: 2 }, '2 lost'],
  [{ appliedTwice: 2 }, '2 applied twice'],
  [{ earlyConfirms: 2 }, '2 confirms refused as early'],
  [{ wrongBalances: 2 }, '2 wrong balances'],
  [{ wrongOutcomes: 2 }, '2 outcomes missing or wrong'],
  [{ stalls: 1 }, '1 stall'],
])('a run fails on %o', (finding, words) => {
  const check = (row: object) => () => checkResults(new Map([['Kafka', row as Result]]));
  expect(check(CLEAN)).not.toThrow();
  expect(check({ ...CLEAN, ...finding })).toThrow(`Kafka: ${words}`);
});
