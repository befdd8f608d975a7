import { SettingsError, UnsendableError } from '@acklast/core';
import { inboxStatus, joinedDatabase } from '@acklast/postgres';
import { waitFor } from '@acklast/servers';
import { testBroker } from '@acklast/testing';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { createOutbox, InvalidMessageError } from '../src/index.js';
import { gate, retryParked, useDatabase } from './support.js';

const setUp = useDatabase();

/** `before(route, messages)` can fail or delay a publish. */
async function outboxOn(before = async (_route, _messages) => {}, options = {}, kind = 'pg') {
  const rig = await setUp(kind);
  const broker = testBroker();
  const guarded = (publisher, route = {}) => ({
    ...publisher,
    publish: (messages) => before(route, messages).then(() => publisher.publish(messages)),
    at: (other) => guarded(publisher.at(other), other),
  });
  const { name, pool } = rig;
  const observe = (each) => rig.observed.push(each);
  const outbox = createOutbox({
    name,
    pool,
    publisher: guarded(broker.publisher),
    observe,
    ...options,
  });
  onTestFinished(outbox.stop);
  async function begin() {
    const client = new pg.Client(rig.url);
    await client.connect();
    onTestFinished(() => client.end());
    await client.query('BEGIN');
    return client;
  }
  async function commit(...messages) {
    const client = await begin();
    for (const [value, options] of messages) await outbox.publish(client, value, options);
    await client.query('COMMIT');
  }
  const values = (to?) =>
    broker.published.filter((each) => !to || each.to === to).map(({ value }) => value);
  const routes = async () => (await inboxStatus(rig.database, name))[0].routes;
  return { ...rig, outbox, broker, begin, commit, values, routes };
}

test('a message is sent if its transaction commits, with its key, headers and ID', async () => {
  const { outbox, begin, broker } = await outboxOn();
  const [kept, undone] = [await begin(), await begin()];
  const options = { key: 'a\0', headers: { 'content-type': 'é' }, to: 'other' };
  const messageId = await outbox.publish(kept, { n: 2n ** 60n }, options);
  await kept.query('SAVEPOINT s');
  await outbox.publish(kept, 'taken back');
  await kept.query('ROLLBACK TO s; COMMIT');
  await outbox.publish(undone, 'never');
  await undone.query('ROLLBACK');
  await outbox.run({ untilIdle: true });
  expect(broker.published).toEqual([{ value: { n: 2n ** 60n }, messageId, ...options }]);
});

test("it joins slonik's transaction, and takes no pool for one", async () => {
  const { outbox, pool, values } = await outboxOn(undefined, {}, 'slonik');
  await pool.transaction((client) => outbox.publish(client, 1, { key: 'k' }));
  await expect(outbox.publish(pool, 2)).rejects.toThrow(SettingsError);
  await outbox.run({ untilIdle: true });
  expect(values()).toEqual([1]);
});

test.for([
  [{ headers: { 'a b': 'c' } }, 'header name'],
  [{ headers: { a: 'b\r\nc: d' } }, 'on one line'],
  [{ headers: new Map() }, 'an object'],
  [{ headers: { a: 'x'.repeat(20_000) } }, 'at most'],
  [{ to: 7 }, 'names'],
  [{ topic: 'a' }, 'no option'],
] as const)('%j is refused, and the transaction goes on', async ([options, text]) => {
  const { outbox, begin } = await outboxOn();
  const client = await begin();
  await expect(outbox.publish(client, 1, options)).rejects.toThrow(text);
  expect((await client.query('COMMIT')).command).toBe('COMMIT');
});

test("a key's order is that of the commits, however its destination is named", async () => {
  const { outbox, begin, values } = await outboxOn();
  const [early, late] = [await begin(), await begin()];
  for (const n of [3, 4, 5])
    await outbox.publish(late, n, { key: 'k', to: n % 2 ? 'test-out' : undefined });
  for (const n of [1, 2])
    await outbox.publish(early, n, { key: 'k', to: n % 2 ? 'test-out' : undefined });
  await early.query('COMMIT');
  await late.query('COMMIT');
  await outbox.run({ untilIdle: true });
  expect(values()).toEqual([1, 2, 3, 4, 5]);
});

test('commits at once, with their keys in any order, do not deadlock, and each keeps its order', async () => {
  const { outbox, begin, broker } = await outboxOn();
  const keys = ['a', 'b', 'c', 'd'];
  const clients = await Promise.all([0, 1, 2, 3].map(begin));
  for (const [n, client] of clients.entries()) {
    for (let round = 0; round < 50; round++) {
      for (const key of n % 2 ? keys : keys.toReversed())
        await outbox.publish(client, [n, round], { key });
    }
  }
  await Promise.all(clients.map((client) => client.query('COMMIT')));
  await outbox.run({ untilIdle: true });
  for (const n of clients.keys()) {
    const rounds = broker.published.flatMap(({ value }) => (value[0] === n ? value[1] : []));
    expect(rounds).toEqual(Array.from({ length: 200 }, (_, index) => index >> 2));
  }
});

test('a destination that refuses or hangs holds up no other, and an operator sees why', async () => {
  const { open, opened } = gate();
  let refuses = true;
  const { outbox, commit, values, routes } = await outboxOn(async ({ to }) => {
    if (to === 'hangs') await opened;
    if (to === 'refuses' && refuses) throw new SettingsError('no such queue');
  });
  const round = (n) => commit(...['refuses', 'hangs', 'works'].map((to) => [n, { to, key: 'k' }]));
  await round(1);
  const running = outbox.run({ untilIdle: true });
  await waitFor(() => values('works').length === 1);
  await round(2);
  await waitFor(() => values('works').length === 2);
  await expect.poll(routes, { timeout: 30_000 }).toMatchObject([
    { to: 'refuses', messages: 2, error: 'no such queue' },
    { to: 'hangs', messages: 2, error: null },
  ]);
  refuses = false;
  open();
  await running;
  expect([values('refuses'), values('hangs'), await routes()]).toEqual([[1, 2], [1, 2], []]);
});

test('a message that can never be sent is parked, and a retry sends it as it was', async () => {
  let limit = 100;
  const { outbox, commit, values, parked, database, broker } = await outboxOn(
    async (_, messages) => {
      if (messages.some(({ payload }) => payload.length > limit))
        throw new UnsendableError('too large', messages);
    },
  );
  const large = 'x'.repeat(200);
  const options = { key: 'k', to: 'there', headers: { a: 'b' } };
  await commit(...[1, 2, large, 3, large, 4, 5].map((value) => [value, options]));
  const ids = async () => (await parked()).map(({ id }) => Number(id));
  await outbox.run({ untilIdle: true });
  expect(values()).toEqual([1, 2, 3, 4, 5]);
  expect(await parked()).toMatchObject(
    Array(2).fill({ reason: 'unsendable', detail: 'too large' }),
  );
  await retryParked(database, await ids());
  await outbox.run({ untilIdle: true });
  const [first, second] = await parked();
  limit = 1000;
  await retryParked(database, await ids());
  await outbox.run({ untilIdle: true });
  expect(broker.published.slice(5)).toEqual(
    [first, second].map((row) => ({ value: large, messageId: row.event_id, ...options })),
  );
});

test('encode is tried again after a passing failure, and parks what it cannot encode', async () => {
  let outages = 6;
  const { outbox, commit, values, parked } = await outboxOn(undefined, {
    encode(value, { to }) {
      if (value === 'bad') throw new Error('no such field');
      if (outages-- > 0) return Promise.reject(new Error('the registry is down'));
      return value === null ? null : Buffer.from(`${to} ${value}`);
    },
  });
  await commit([1], ['bad'], [null], [2, { to: 'there' }]);
  await outbox.run({ untilIdle: true });
  expect(values().map(String).sort()).toEqual(['null', 'test-out 1', 'there 2']);
  expect(await parked()).toMatchObject([{ detail: 'no such field' }]);
});

test('a message that encode has parked gets all its tries again when it is retried', async () => {
  let failures = 5;
  const { outbox, commit, values, parked, database } = await outboxOn(undefined, {
    encode(value) {
      if (failures-- > 0) throw new Error('no schema yet');
      return Buffer.from(value);
    },
  });
  await commit(['late']);
  void outbox.run();
  await waitFor(async () => (await parked()).length > 0);
  await retryParked(database, [Number((await parked())[0].id)]);
  await waitFor(async () => values().length + (await parked()).length > 0);
  expect(values().map(String)).toEqual(['late']);
});

test('a commit wakes a relay that cannot poll, also after its listener was cut off', async () => {
  const { outbox, pool, commit, values, select } = await outboxOn();
  pool.on('connect', (client) => {
    const query = client.query.bind(client);
    client.query = (text, values) =>
      query(/AS retries/.test(text) ? 'SELECT null AS json, $1::text[]' : text, values);
  });
  void outbox.run();
  await outbox.started;
  const listening =
    "FROM pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%' AND state = 'idle'";
  for (const n of [1, 2]) {
    await waitFor(async () => (await select(`SELECT ${listening}`)).length === 1);
    await commit([n]);
    await waitFor(() => values().length === n);
    await select(`SELECT pg_terminate_backend(pid, 5000) ${listening}`);
  }
});

test("an outbox that exists needs no connection but the caller's", async () => {
  const { outbox, name, url, values } = await outboxOn();
  await outbox.run({ untilIdle: true });
  const pool = new pg.Pool({ connectionString: url, max: 1 });
  const client = await pool.connect();
  await client.query('BEGIN');
  await createOutbox({ name, pool }).publish(client, 1);
  await client.query('COMMIT');
  client.release();
  await pool.end();
  await outbox.run({ untilIdle: true });
  expect(values()).toEqual([1]);
});

test.for(['first', 'later'])(
  'a %s publish that is in flight when its transaction rolls back sends nothing',
  async (which) => {
    const { outbox, begin, values } = await outboxOn();
    if (which === 'later') await outbox.run({ untilIdle: true });
    const client = await begin();
    const calls = [1, 2, 3, undefined].map((value) => outbox.publish(client, value));
    await Promise.all(calls).catch(() => client.query('ROLLBACK'));
    await Promise.allSettled(calls);
    await outbox.run({ untilIdle: true });
    expect(values()).toEqual([]);
  },
);

test("a publish waits for the ledger's savepoint on its client to end", async () => {
  const { outbox, begin, values } = await outboxOn();
  await outbox.run({ untilIdle: true });
  const client = await begin();
  let publishing: Promise<string>;
  await joinedDatabase(client, 'acklast').withConnection(async () => {
    await client.query('SAVEPOINT s');
    publishing = outbox.publish(client, 1);
    await client.query('ROLLBACK TO s');
  });
  await publishing;
  await client.query('COMMIT');
  await outbox.run({ untilIdle: true });
  expect(values()).toEqual([1]);
});

test("one caller's failed transaction does not fail another's first publish", async () => {
  const { outbox, begin } = await outboxOn();
  const [failed, sound] = [await begin(), await begin()];
  await failed.query('SELECT 1 / 0').catch(() => undefined);
  const results = await Promise.allSettled([failed, sound].map((each) => outbox.publish(each, 1)));
  expect(results.map(({ status }) => status)).toEqual(['rejected', 'fulfilled']);
});

test('a value that encode keeps rejecting holds up its own key alone, and shows no password', async () => {
  let isMended = false;
  const { outbox, commit, values, routes, parked } = await outboxOn(undefined, {
    async encode(value) {
      if (value === 'a1' && !isMended) throw new Error('https://me:s3cret@registry refuses it');
      if (value === 'c1')
        throw new InvalidMessageError('invalid', 'cannot use https://me:s3cret@registry');
      return Buffer.from(value);
    },
  });
  await commit(...['b1', 'a1', 'c1', 'a2', 'b2'].map((value) => [value, { key: value[0] }]));
  const running = outbox.run({ untilIdle: true });
  await expect
    .poll(routes, { timeout: 30_000 })
    .toMatchObject([{ messages: 2, error: 'https://***@registry refuses it' }]);
  await commit(['b3', { key: 'b' }]);
  await waitFor(() => values().length === 3);
  isMended = true;
  await running;
  expect(values().map(String)).toEqual(['b1', 'b2', 'b3', 'a1', 'a2']);
  expect(await parked()).toMatchObject([{ detail: 'cannot use https://***@registry' }]);
});

test('a relay keeps its lease while it sends, however often another destination fails', async () => {
  const { open, opened } = gate();
  const tried = gate();
  let locker: pg.Client | undefined;
  const { outbox, name, commit, observed, begin, select, values } = await outboxOn(
    async ({ to }) => {
      tried.open();
      if (to) throw await opened.then(() => new Error('no such queue'));
      // Its removal will wait, so a relay that took over now would send it again.
      locker = await begin();
      await locker.query(`SELECT FROM acklast.outbox WHERE route = '' AND ${own} FOR UPDATE`);
    },
  );
  const own = `inbox = (SELECT id FROM acklast.inboxes WHERE name = '${name}')`;
  const faults = () => observed.filter(({ type }) => type === 'fault').length;
  await commit([0, { to: 'refuses' }]);
  await select(`CREATE TABLE ${name}_releases ();
    CREATE FUNCTION ${name}() RETURNS trigger LANGUAGE plpgsql AS
      'BEGIN INSERT INTO ${name}_releases DEFAULT VALUES; RETURN NULL; END';
    CREATE TRIGGER ${name} AFTER DELETE ON acklast.leases FOR EACH ROW
      WHEN (OLD.name = 'relay ${name} ') EXECUTE FUNCTION ${name}()`);
  void outbox.run();
  // So that the two are on different pages.
  await tried.opened;
  await commit([1]);
  await waitFor(() => values().length === 1);
  open();
  await waitFor(() => faults() >= 3);
  const releases = () => select(`SELECT FROM ${name}_releases`);
  expect(await releases()).toEqual([]);
  await locker.query('ROLLBACK');
  await outbox.stop();
  expect(await releases()).toHaveLength(1);
});
