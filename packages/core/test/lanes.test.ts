import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { settleAll } from '../src/schedule/callers.js';
import { CrashNote } from '../src/schedule/crashes.js';
import { Pace } from '../src/schedule/pace.js';
import { Scheduler } from '../src/schedule/scheduler.js';
import { BatchError, StoreError } from '../src/support/errors.js';

const clock = {
  now: () => 0,
  random: () => 0,
  yieldToIo: setImmediate,
  sleep: () => setImmediate(),
};

/** An ID's first letter is its order key. `check` can fail a transaction, or say how many it commits. */
async function run(ids, { lanes = 3, messages = 60, ms = undefined, check = () => {} } = {}) {
  const seen = { committed: [], mostAtOnce: 0 };
  let atOnce = 0;
  async function settle(entries, attempt) {
    seen.mostAtOnce = Math.max(seen.mostAtOnce, ++atOnce);
    for (let waits = entries[0].id[0] === 'a' ? 5 : 1; waits > 0; waits--) await setImmediate();
    atOnce--;
    const batch = { count: entries.length, results: [], ...check(entries, attempt) };
    const names = entries.slice(0, batch.count).map(({ id, failure }) => (failure ? `${id}!` : id));
    if (names.length > 0) seen.committed.push(names.join('+'));
    return batch;
  }
  const entries = ids.map((id) => ({
    kind: 'message',
    id,
    orderKey: id[0],
    weight: 1,
    delivery: {},
  }));
  await settleAll({ limits: { messages, bytes: 100, weight: 100, ms }, lanes, settle }, entries, {
    clock,
    observe() {},
  });
  return seen;
}

const IDS = ['a1', 'a2', 'b1', 'c1', 'b2', 'd1', 'a3', 'e1'];

test('the keys are shared out among the lanes, each with a batch', async () => {
  expect(await run(IDS)).toEqual({ committed: ['c1+d1', 'e1', 'a1+a2+b1+b2+a3'], mostAtOnce: 3 });
});

test('one lane keeps the order of arrival', async () => {
  expect((await run(IDS, { lanes: 1 })).committed).toEqual([IDS.join('+')]);
});

test('as a backlog runs out, no lane takes all that is left', async () => {
  const ids = Array.from({ length: 300 }, (_, n) => `${String.fromCodePoint(256 + n)}1`);
  const { committed } = await run(ids, { lanes: 4, ms: 100 });
  const sizes = committed.map((batch) => batch.split('+').length);
  expect(sizes.slice(4)).toEqual([30, 15, 8, 7]);
});

test('a slow key holds up no other, and is in one transaction at a time', async () => {
  const { committed } = await run(IDS, { messages: 1 });
  expect(committed.slice(-3)).toEqual(['a1', 'a2', 'a3']);
});

test('a call that has given way runs alone, and ahead of its key', async () => {
  const check = (entries) =>
    entries.length > 1 && entries[1].id === 'a2' ? { count: 1, gaveWay: true } : {};
  expect((await run(['a1', 'a2', 'a3', 'a4'], { check })).committed).toEqual(['a1', 'a2', 'a3+a4']);
});

test.for([new StoreError('connection lost'), new BatchError('deadlock', { costsTry: false })])(
  'a message whose every call ends in $message has failed, once that can be recorded',
  async (error) => {
    let calls = 0;
    function check(entries, attempt) {
      attempt.hasCalled = entries.some(({ failure }) => !failure);
      if (!entries.some(({ id, failure }) => id === 'b1' && !failure)) return;
      if (entries.length === 1) calls++;
      throw error;
    }
    const { committed } = await run(['b0', 'b1', 'c1'], { check });
    expect([committed.toSorted(), calls]).toEqual([['b0', 'b1!', 'c1'], 3]);
  },
);

test('if the try cannot be recorded, it was an outage', async () => {
  let faults = 4;
  function check([{ failure }], attempt) {
    attempt.hasCalled = !failure;
    if (faults-- > 0) throw new StoreError('away');
  }
  expect((await run(['b1'], { check })).committed).toEqual(['b1']);
});

test('batches shrink to one call while calls keep giving way, and grow again', () => {
  const pace = new Pace({ messages: 60 });
  for (let times = 0; times < 6; times++) pace.note(2, { count: 0, gaveWay: true }, 1);
  expect([pace.size, pace.isContended]).toEqual([1, true]);
  for (let times = 0; times < 250; times++) pace.note(pace.size, { count: pace.size }, 1);
  expect([pace.size, pace.isContended]).toEqual([60, false]);
});

test('after a passing fault, a slow call holds up no other key', async () => {
  let faults = 1;
  function check([{ id }]) {
    if (id === 'b1' && faults-- > 0) throw new StoreError('connection lost');
  }
  expect((await run(['a1', 'b1'], { check })).committed).toEqual(['b1', 'a1']);
});

/** A scheduler whose transactions stay open until the test ends them, oldest first. */
function stepped({ limits, ...inbox }, options = {}) {
  const open = [];
  const settled = [];
  const settle = (entries) =>
    new Promise((resolve) => {
      open.push((more) =>
        resolve({ count: entries.length, results: [], parked: [], stored: 0, ...more }),
      );
    });
  const scheduler = new Scheduler(
    { ...inbox, limits: { bytes: 100, weight: 100, ...limits }, settle },
    { clock, observe() {}, onSettled: (entries) => settled.push(...entries), ...options },
  );
  let sent = 0;
  async function send(count) {
    const next = () => ({ kind: 'message', id: `m${sent++}`, weight: 1, delivery: {} });
    scheduler.add(Array.from({ length: count }, next));
    await setImmediate();
  }
  async function commit(more?) {
    open.shift()(more);
    await setImmediate();
  }
  return { scheduler, settled, send, commit };
}

test.each([
  { ms: undefined, room: 30 },
  { ms: 100, room: 60 },
])('three lanes of ten have room for $room, with a time limit of $ms', async ({ ms, room }) => {
  expect(stepped({ lanes: 3, limits: { messages: 10, ms } }).scheduler.room).toBe(room);
});

test('entries gather for the crash note while the lanes have others to start', async () => {
  const sizes = [];
  const write = async (ids) => sizes.push(ids.length) && new Map();
  const t = stepped({ limits: { messages: 4 }, crashes: new CrashNote({ write }, {}) });
  await t.send(8);
  for (let more = 0; more < 3; more++) await t.send(1);
  expect(sizes).toEqual([8]);
  await t.commit();
  expect(sizes).toEqual([8, 7]);
});

test('on a busy row, a commit is reported after a pause that lets the next holder go on', async () => {
  const sleeps = [];
  const sleep = () => new Promise((wake) => sleeps.push(wake));
  const t = stepped({ lanes: 2, limits: { messages: 1 } }, { clock: { ...clock, sleep } });
  await t.send(2);
  await t.commit({ count: 0, gaveWay: true });
  await t.commit();
  expect([sleeps.length, t.settled.length]).toEqual([0, 1]);
  await t.send(1);
  await t.commit();
  expect([sleeps.length, t.settled.length]).toEqual([1, 1]);
  sleeps[0]();
  await setImmediate();
  expect(t.settled).toHaveLength(2);
});
