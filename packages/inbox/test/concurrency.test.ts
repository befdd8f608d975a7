import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { expect, test } from 'vitest';
import { gate, messages, POOLS, useDatabase } from './support.js';

const setUp = useDatabase();
const IDS = Array.from({ length: 24 }, (_, n) => `${'abcd'[n % 4]}${n}`);

/** Returns the most calls that ran at once. */
async function drainSlowly(t, options) {
  let [atOnce, most] = [0, 0];
  async function handle(message, tx) {
    most = Math.max(most, ++atOnce);
    await sleep(60);
    await t.write(message, tx);
    atOnce--;
  }
  await t.drain(messages(...IDS, ...IDS), { handle, ...options });
  return most;
}

test.for(POOLS)(
  'on a %s pool, a slow handler runs side by side, and in order within a key',
  async (kind) => {
    const t = await setUp(kind);
    expect(await drainSlowly(t, { key: ({ id }) => id[0], concurrency: 3 })).toBe(3);
    const byKey = (ids) => ids.toSorted((a, b) => a[0].localeCompare(b[0]));
    expect(byKey(await t.effects())).toEqual(byKey(IDS));
  },
);

test('with no key, it keeps the order of arrival unless it is given a concurrency', async () => {
  const t = await setUp();
  expect([await drainSlowly(t, {}), await t.effects()]).toEqual([1, IDS]);
  expect(await drainSlowly(await setUp(), { concurrency: 5 })).toBe(5);
});

test('a batch handler gets each message once and in order, though its batches overlap', async () => {
  const t = await setUp();
  const ids = Array.from({ length: 6000 }, (_, n) => `m${n}`);
  await t.drain(messages(...ids, ...ids.slice(4500)), {
    batchSize: 1000,
    async handleBatch(batch, tx) {
      await t.writeAll(batch, tx);
      for (const message of batch) if (message.id === 'm3500') tx.refuse(message, 'no');
    },
  });
  expect(await t.effects()).toEqual(ids.filter((id) => id !== 'm3500'));
  expect((await t.events()).filter(({ reason }) => reason)).toMatchObject([{ event_id: 'm3500' }]);
});

test('slow calls and calls on stored messages together leave a connection for renewals', async () => {
  const t = await setUp();
  const failing = new Set(IDS.slice(0, 12));
  let [atOnce, most] = [0, 0];
  async function handle(message, tx) {
    most = Math.max(most, ++atOnce);
    await sleep(60);
    atOnce--;
    if (failing.delete(message.id)) throw new Error('not yet');
    await t.write(message, tx);
  }
  await t.drain(messages(...IDS), { handle, key: ({ id }) => id, concurrency: 3 });
  expect(most).toBeLessThanOrEqual(4);
  expect((await t.effects()).toSorted()).toEqual(IDS.toSorted());
});

test('on a small pool, the next batch does not take the connection that renewals need', async () => {
  const t = await setUp();
  const pool = new pg.Pool({ connectionString: t.url, max: 2, connectionTimeoutMillis: 5000 });
  const ids = Array.from({ length: 8000 }, (_, n) => `m${n}`);
  const [reached, asked] = [gate(), gate()];
  const drained = t.drain(messages(...ids), {
    pool,
    batchSize: 1000,
    async handleBatch(batch, tx) {
      await t.writeAll(batch, tx);
      if (!batch.some(({ id }) => id === 'm3000')) return;
      reached.open();
      await asked.opened;
    },
  });
  try {
    await reached.opened;
    for (let times = 0; times < 20; times++) await pool.query('SELECT');
  } finally {
    asked.open();
    await drained.finally(() => pool.end());
  }
  expect(await t.effects()).toEqual(ids);
});
