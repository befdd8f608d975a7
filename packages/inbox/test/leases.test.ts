import { once } from 'node:events';
import {
  databaseOf,
  dueIn,
  pauseInbox,
  steerStored,
  storedMessages,
  systemClock,
  timersOf,
} from '@acklast/postgres';
import pg from 'pg';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { useDatabase } from './support.js';

const setUp = useDatabase();
const AN_HOUR_MS = 3_600_000;

async function storing(ids, key) {
  const t = await setUp();
  const inbox = t.inbox({ key, mode: 'store-first' });
  for (const id of ids) await inbox.receive({ id });
  return { ...t, store: storedMessages(t.database, t.name, AN_HOUR_MS) };
}

/** Stores these messages, whose key is the first letter of their ID. */
const withStored = (...ids) => storing(ids, ({ id }) => id[0]);
const withJobs = (...ids) => storing(ids, undefined);

const idsOf = (leased) => leased.map(({ id }) => id);

test('leased messages are not due, and keep their place when they are released', async () => {
  const t = await withJobs('a', 'b', 'c');
  const first = await t.store.lease(2, []);
  expect(idsOf(first)).toEqual(['a', 'b']);
  await t.store.release(first.map(({ lease }) => lease));
  expect(idsOf(await t.store.lease(2, []))).toEqual(['a', 'b']);
  expect((await dueIn(t.database, t.name)).stored).toBe(true);
  expect(idsOf(await t.store.lease(2, []))).toEqual(['c']);
  expect((await dueIn(t.database, t.name)).stored).toBe(false);
  expect(await t.store.lease(2, [])).toEqual([]);
});

test('a lease that has run out is taken over, except by its own holder', async () => {
  const t = await withStored('a1', 'a2');
  const [{ lease }] = await t.store.lease(10, []);
  await t.select('UPDATE acklast.pending SET lease_ends = now() WHERE holder = $1', [lease.holder]);
  expect((await dueIn(t.database, t.name)).stored).toBe(true);
  expect(await t.store.lease(10, [lease.holder])).toEqual([]);
  expect(idsOf(await t.store.lease(10, []))).toEqual(['a1', 'a2']);
});

test('an open cancel of an older message does not hold up a takeover', async () => {
  const t = await withJobs('cancelled', 'lapsed');
  const [first] = await storedMessages(t.database, t.name, 0).lease(2, []);
  await t.store.release([first.lease]);
  const client = await t.pool.connect();
  onTestFinished(() => client.release(true));
  await client.query('BEGIN');
  expect(await t.inbox().cancel(client, 'cancelled')).toBe(true);
  expect(idsOf(await t.store.lease(1, []))).toEqual(['lapsed']);
});

test('nothing is leased during a pause', async () => {
  const t = await withStored('a');
  await pauseInbox(t.database, t.name);
  expect(await t.store.lease(10, [])).toEqual([]);
});

test('a takeover ends a transaction that has the lease, though its batch begins with another', async () => {
  const t = await withStored('a', 'b');
  const leases = [await t.store.lease(1, []), await t.store.lease(1, [])].map(
    ([each]) => each.lease,
  );
  const client = await t.pool.connect();
  onTestFinished(() => client.release(true));
  const ended = once(
    client.on('error', () => {}),
    'error',
  );
  await client.query('BEGIN');
  await client.query('SELECT acklast.lease_standing($1)', [
    Object.fromEntries(leases.map(({ holder, position }) => [holder, `{${position}}`])),
  ]);
  await t.select('UPDATE acklast.pending SET lease_ends = now() WHERE holder = $1', [
    leases[1].holder,
  ]);
  expect(idsOf(await t.store.lease(1, []))).toEqual(['b']);
  expect(await ended).toMatchObject([{ code: '57P01' }]);
});

test("a transaction that has locked the keys' queues may not idle for as long as a handler", async () => {
  const t = await withStored('a');
  const limit = "current_setting('idle_in_transaction_session_timeout')::interval";
  await t.select(`
    CREATE FUNCTION ${t.name}() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN UPDATE ${t.name} SET id = id || ', then ' || ${limit}; RETURN NULL; END $$;
    CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON ${t.name} INITIALLY DEFERRED
      FOR EACH ROW EXECUTE FUNCTION ${t.name}()`);
  const handle = (_, tx) => tx.query(`INSERT INTO ${t.name} (id) VALUES (${limit})`);
  await t.drain([], { key: ({ id }) => id[0], mode: 'store-first', handle });
  expect(await t.effects()).toEqual(['00:10:10, then 00:00:30']);
});

test('a lease writes no index entry for most of its messages', async () => {
  const t = await withStored(...Array.from({ length: 200 }, (_, n) => `a${n}`));
  const client = await t.pool.connect();
  onTestFinished(() => client.release());
  const updates = async () => {
    const { rows } = await client.query(`SELECT n_tup_upd::int AS rows, n_tup_hot_upd::int AS hot
      FROM pg_stat_xact_user_tables WHERE relid = 'acklast.pending'::regclass`);
    return rows[0];
  };
  await client.query('BEGIN');
  const before = await updates();
  await client.query(
    `SELECT acklast.lease(id, $1, now(), '{}', 200, 1000000, null) FROM acklast.inboxes WHERE name = $2`,
    ['h'.repeat(50), t.name],
  );
  const after = await updates();
  await client.query('ROLLBACK');
  expect(after.rows - before.rows).toBe(200);
  expect(after.hot - before.hot).toBeGreaterThan(100);
});

describe('a pass through a backlog', () => {
  /** Stops the store's clock, so that only a test can make a pass too old. */
  function stopClock() {
    const now = vi.spyOn(systemClock, 'now').mockReturnValue(0);
    onTestFinished(() => now.mockRestore());
    return now;
  }
  const giveBack = (t, id) =>
    t.select('UPDATE acklast.pending SET holder = NULL WHERE event_id = $1', [id]);

  test('does not look back until it is old', async () => {
    const t = await withJobs('old', 'b', 'c', 'd');
    const now = stopClock();
    expect(idsOf(await t.store.lease(2, []))).toEqual(['old', 'b']);
    await giveBack(t, 'old');
    expect(idsOf(await t.store.lease(1, []))).toEqual(['c']);
    now.mockReturnValue(250);
    expect(idsOf(await t.store.lease(1, []))).toEqual(['old']);
  });

  test('is followed at once by another, if it has nothing left', async () => {
    const t = await withJobs('missed', 'b');
    stopClock();
    await t.store.lease(2, []);
    await giveBack(t, 'missed');
    expect(idsOf(await t.store.lease(2, []))).toEqual(['missed']);
  });

  test('lets no job overtake one that had committed before it was enqueued', async () => {
    const t = await withJobs();
    const inbox = t.inbox();
    await inbox.run({ untilIdle: true });
    const [slow, other] = [await t.pool.connect(), await t.pool.connect()];
    onTestFinished(() => [slow, other].forEach((client) => void client.release()));
    async function enqueue(id) {
      await other.query('BEGIN');
      await inbox.enqueue(other, { id });
      await other.query('COMMIT');
    }
    await slow.query('BEGIN');
    await inbox.enqueue(slow, { id: 'slow' });
    await enqueue('quick');
    stopClock();
    expect(idsOf(await t.store.lease(1, []))).toEqual(['quick']);
    await slow.query('COMMIT');
    await enqueue('later');
    expect(idsOf(await t.store.lease(1, []))).toEqual(['slow']);
  });

  test('skips no lease that has run out', async () => {
    const t = await withJobs('a', 'b', 'c');
    stopClock();
    await storedMessages(t.database, t.name, 0).lease(2, []);
    expect(idsOf(await t.store.lease(1, []))).toEqual(['a']);
    expect(idsOf(await t.store.lease(1, []))).toEqual(['b']);
  });

  test("does not leave a key's next message behind", async () => {
    const t = await withStored('a1', 'a2', 'b', 'c');
    stopClock();
    await t.store.lease(2, []);
    await steerStored(t.database, 'discard', [{ inbox: t.name, id: 'a1' }]);
    await timersOf(t.database, t.name, AN_HOUR_MS).admit();
    expect(idsOf(await t.store.lease(1, []))).toEqual(['a2']);
  });

  test('skips none of the messages that were stored at the same time', async () => {
    const t = await withJobs('a', 'b', 'c');
    await t.select('UPDATE acklast.pending SET run_at = now()');
    await t.inbox({ mode: 'store-first' }).receive({ id: 'd' });
    stopClock();
    expect(idsOf(await t.store.lease(2, []))).toEqual(['a', 'b']);
    expect(idsOf(await t.store.lease(1, []))).toEqual(['c']);
  });

  test("goes on whatever the connection's date style and time zone are", async () => {
    const t = await withJobs('a', 'b', 'c');
    // In this style, India's zone is printed as IST, which is read back as Israel's.
    const options = '-c datestyle=SQL,DMY -c timezone=Asia/Kolkata';
    const pool = new pg.Pool({ connectionString: t.url, options });
    onTestFinished(() => pool.end());
    const store = storedMessages(databaseOf(pool), t.name, AN_HOUR_MS);
    stopClock();
    await store.lease(2, []);
    await giveBack(t, 'a');
    expect(idsOf(await store.lease(1, []))).toEqual(['c']);
  });
});

describe('between a lease and the reading of its messages', () => {
  /** A store that does `work` just before it first reads what it has leased. */
  function interrupted(t, work) {
    let pending = work;
    const withConnection = (use) =>
      t.database.withConnection((connection) => {
        async function query(text, ...rest) {
          if (text.includes('string_agg(payload') && pending) {
            pending = undefined;
            await work();
          }
          return connection.query(text, ...rest);
        }
        return use({ ...connection, query });
      });
    return storedMessages({ ...t.database, withConnection }, t.name, AN_HOUR_MS);
  }

  test('no row is locked, so a process that freezes there holds nobody up', async () => {
    const t = await withStored('a1', 'a2', 'b');
    let taken = [];
    const frozen = interrupted(t, async () => {
      await t.select('UPDATE acklast.pending SET lease_ends = now() WHERE holder IS NOT NULL');
      taken = await t.store.lease(10, []);
    });
    expect(await frozen.lease(10, [])).toEqual([]);
    expect(idsOf(taken)).toEqual(['a1', 'a2', 'b']);
  });

  test('a failure gives the lease back', async () => {
    const t = await withStored('a');
    const failing = interrupted(t, () => Promise.reject(new Error('cut off')));
    await expect(failing.lease(10, [])).rejects.toThrow('cut off');
    expect(idsOf(await t.store.lease(10, []))).toEqual(['a']);
  });

  test('a message that an operator parks holds back the rest of its key', async () => {
    const t = await withStored('a1', 'a2', 'a3', 'b');
    const store = interrupted(t, () =>
      steerStored(t.database, 'park', [{ inbox: t.name, id: 'a2' }]),
    );
    expect(idsOf(await store.lease(10, []))).toEqual(['a1', 'b']);
  });
});
