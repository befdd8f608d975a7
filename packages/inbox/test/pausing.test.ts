import { PausedError, StoreError } from '@acklast/core';
import { pauseInbox, registerInbox, resumeInbox } from '@acklast/postgres';
import { waitFor } from '@acklast/servers';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { gate, memoryBroker, messages, POOLS, retryParked, useDatabase } from './support.js';

const setUpInbox = useDatabase();

async function setUp(kind?) {
  const t = await setUpInbox(kind);
  await registerInbox(t.database, t.name);
  const seen = (type) => t.observed.filter((each) => each.type === type);
  return {
    ...t,
    seen,
    async committed(work) {
      const client = await t.pool.connect();
      await client.query('BEGIN');
      const result = await work(client);
      await client.query('COMMIT').finally(() => client.release());
      return result;
    },
    pause: (onWait?) => pauseInbox({ ...t.database, onWait }, t.name),
    resume: () => resumeInbox(t.database, t.name),
    /** Until a source's transaction has been tried, and the process knows of the pause. */
    untilHeldBack: () => waitFor(() => seen('settling').length > 0 && seen('paused').length > 0),
  };
}

describe.for(POOLS)('on a %s pool', (kind) => {
  test.for(['direct', 'store-first'])(
    'a paused inbox in %s mode leaves its messages with the broker, and goes on in order',
    async (mode) => {
      const t = await setUp(kind);
      const ids = Array.from({ length: 200 }, (_, n) => `${'abc'[n % 3]}${n}`);
      const source = memoryBroker(messages(...ids));
      const options = { source, key: ({ id }) => id[0], ...(mode !== 'direct' && { mode }) };
      await t.pause();
      const first = t.inbox(options);
      const stopped = first.run();
      await t.untilHeldBack();
      await first.stop();
      await stopped;
      expect([source.acknowledged, await t.events(), await t.pending()]).toEqual([0, [], []]);

      t.observed.length = 0;
      void t.inbox(options).run();
      await t.untilHeldBack();
      await t.resume();
      await t.waitForEffects(ids.length);
      await waitFor(() => t.seen('resumed').length > 0);
      const byKey = (all) => [...'abc'].map((key) => all.filter((id) => id[0] === key));
      expect(byKey(await t.effects())).toEqual(byKey(ids));
      const counts = ['paused', 'resumed', 'fault', 'warning'].map((type) => t.seen(type).length);
      expect(counts).toEqual([1, 1, 0, 0]);
    },
  );

  test('receive says that the inbox is paused, and records nothing', async () => {
    const t = await setUp(kind);
    const inbox = t.inbox();
    await t.pause();
    const error = await inbox.receive({ id: 'a' }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(PausedError);
    expect(error).toBeInstanceOf(StoreError);
    expect(error.message).toContain(`${t.name} is paused`);
    await t.resume();
    expect(await inbox.receive({ id: 'a' })).toEqual({ status: 'applied' });
  });
});

/** An inbox whose handler has been called for `a`, and a pause that has said that it waits for it. */
async function pausingBehindACall() {
  const t = await setUp();
  const [called, finish, told] = [gate(), gate(), gate()];
  const inbox = t.inbox({
    async handle(message, tx) {
      await t.write(message, tx);
      called.open();
      await finish.opened;
    },
  });
  const received = inbox.receive({ id: 'a' });
  await called.opened;
  const said = [];
  const pausing = t.pause((line) => told.open(said.push(line)));
  await Promise.race([told.opened, pausing]);
  return { t, inbox, finish, received, said, pausing };
}

test('pause waits for a transaction that is open, and says so', async () => {
  const { t, inbox, finish, said, pausing } = await pausingBehindACall();
  const other = await setUp();
  await other.pause();
  await expect(inbox.receive({ id: 'b' })).rejects.toThrow(PausedError);
  finish.open();
  await pausing;
  expect(await t.effects()).toEqual(['a']);
  expect(said[0]).toMatch(/^Waiting for process \d+/);
});

test('a pause that is still waiting fails if someone resumes', async () => {
  const { t, finish, received, pausing } = await pausingBehindACall();
  const failed = expect(pausing).rejects.toThrow('was resumed before');
  await t.resume();
  await failed;
  finish.open();
  await received;
});

test('nothing takes effect after pause has returned, however busy the inbox is', async () => {
  const t = await setUp();
  const inbox = t.inbox();
  let next = 0;
  for (let round = 0; round < 10; round++) {
    const callers = Array.from({ length: 6 }, async () => {
      for (;;) await inbox.receive({ id: `m${next++}` });
    }).map((caller) => expect(caller).rejects.toThrow(PausedError));
    await t.waitForEffects(next + 1 - 6 * round);
    await t.pause();
    const atPause = await t.effects();
    await Promise.all(callers);
    expect(await t.effects()).toEqual(atPause);
    await t.resume();
  }
});

test('a second pause keeps the time of the first, and an unknown name is refused', async () => {
  const t = await setUp();
  const first = await t.pause();
  expect(first).toEqual({ inbox: t.name, pausedAt: expect.stringMatching(/Z$/), changed: true });
  expect(await t.pause()).toEqual({ ...first, changed: false });
  expect(await t.resume()).toEqual({ inbox: t.name, pausedAt: null, changed: true });
  expect((await t.resume()).changed).toBe(false);
  for (const change of [pauseInbox, resumeInbox])
    await expect(change(t.database, 'nobody')).rejects.toThrow(
      new RegExp(`no inbox is named "nobody"; this database has .*${t.name}`),
    );
});

test('jobs can be enqueued and cancelled, and they and retries wait without using a try', async () => {
  const t = await setUp();
  await t.drain(messages('parked'), { handle: (_, tx) => tx.park('bug') });
  await t.pause();
  await retryParked(t.database, [Number((await t.parked())[0].id)]);
  const inbox = t.inbox();
  for (const id of ['kept', 'cancelled'])
    await t.committed((client) => inbox.enqueue(client, { id }));
  const [{ position }] = await t.pending();
  const versionOfKept = () =>
    t.select('SELECT xmin::text FROM acklast.pending WHERE position = $1', [position]);
  const enqueued = await versionOfKept();
  const running = inbox.run({ untilIdle: true });
  await waitFor(() => t.seen('paused').length > 0);
  expect(await t.committed((client) => inbox.cancel(client, 'cancelled'))).toBe(true);
  expect(await t.pending()).toMatchObject([{ event_id: 'kept', tries: 0 }]);
  // Even a lease that was given back would have left a new version of the row.
  expect(await versionOfKept()).toEqual(enqueued);
  expect(await t.effects()).toEqual([]);
  await t.resume();
  await running;
  expect((await t.effects()).sort()).toEqual(['kept', 'parked']);
  expect(t.seen('fault')).toEqual([]);
});

test('stored messages that were leased before the pause are given back', async () => {
  const t = await setUp();
  const [reading, read] = [gate(), gate()];
  await t.committed((client) => t.inbox().enqueue(client, { id: 'a' }));
  const inbox = t.inbox({
    async decode({ payload }) {
      reading.open();
      await read.opened;
      return { id: 'a', size: payload?.length };
    },
  });
  void inbox.run();
  await reading.opened;
  await t.pause();
  read.open();
  await waitFor(async () => (await t.state()) === 'RECEIVED');
  expect(await t.pending()).toMatchObject([{ tries: 0, error: null }]);
  await t.resume();
  await t.waitForEffects(1);
});

test('a pause, however long, does not make a process unready', async () => {
  const t = await setUp();
  await t.pause();
  const [called, finish] = [gate(), gate()];
  const inbox = t.inbox({
    source: memoryBroker(messages('a')),
    handle() {
      called.open();
      return finish.opened;
    },
  });
  void inbox.run();
  await t.untilHeldBack();
  // The pause now began an hour ago. The process is ready once its servers have answered again.
  const now = performance.now.bind(performance);
  vi.spyOn(performance, 'now').mockImplementation(() => now() + 3_600_000);
  onTestFinished(() => void vi.restoreAllMocks());
  await waitFor(() => inbox.health().ready);
  await t.resume();
  await called.opened;
  await waitFor(() => t.seen('resumed').length > 0);
  const health = inbox.health();
  finish.open();
  expect(health).toEqual({ ready: true });
});

test('what a paused process has in hand is not in its crash note', async () => {
  const t = await setUp();
  await t.pause();
  void t.inbox({ source: memoryBroker(messages('a', 'b')) }).run();
  await t.untilHeldBack();
  const notes = `SELECT FROM acklast.attempts
    WHERE cardinality(event_ids) > 0 AND inbox = (SELECT id FROM acklast.inboxes WHERE name = $1)`;
  await waitFor(async () => (await t.select(notes, [t.name])).length === 0);
});
