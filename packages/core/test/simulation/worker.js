// One process: the real loops, wired as packages/inbox/src/library/inbox-work.ts wires them.
import {
  asRetry,
  Callers,
  CrashNote,
  consume,
  HeldKeys,
  poll,
  Semaphore,
  STORED,
  StoreError,
  settleAll,
  settleIn,
  TIMER_HORIZON_MS,
  Wakeup,
  workStored,
  workTimers,
} from '@acklast/core';
import { Handler, TRANSACTION_MS } from './handler.js';
import { storedMessages } from './store/leases.js';
import { noteStore } from './store/notes.js';
import { nextAdmission, timersOf } from './store/timers.js';
import { Transaction } from './store/transaction.js';
import { ProcessClock } from './time.js';
import { decode } from './traffic.js';

const DUE_CHECK_MS = 250;
const STORING_HANDLER = { handle: async (messages) => ({ results: messages.map(() => STORED) }) };

export class Worker {
  stopping = new AbortController();
  /** Whether it is of the deploy before the one that added a type. The rollout ends with the storm. */
  isOld;
  #world;
  #callers;
  /** Each tells a caller that the process has gone without an answer. */
  #hangUps = new Set();
  #due = {
    stored: new Wakeup(),
    timers: new Wakeup(),
    retries: new Wakeup(),
    resumed: new Wakeup(),
  };

  constructor(world) {
    this.#world = world;
    this.isOld = world.random.chance(0.5);
    this.clock = new ProcessClock(world);
    this.#run().then(
      () => this.exit(),
      (error) => world.checks.fail('a loop ended', error.stack),
    );
  }

  /** As `inbox.receive`. */
  receive(sent) {
    return new Promise((resolve, reject) => {
      this.#hangUps.add(reject);
      const message = { ...decode([sent.delivery])[0], caller: (work) => work() };
      this.clock
        .sleep(this.#world.latency())
        .then(() => this.#callers.submit(message))
        .then(resolve, reject)
        .finally(() => this.#hangUps.delete(reject));
    });
  }

  /** As the notification of a commit that has enqueued a job. */
  hearCommit() {
    this.clock.sleep(this.#world.latency()).then(() => {
      this.#due.stored.notify();
      this.#due.timers.notify();
    });
  }

  /** Ends the process at once. Its servers notice a little later, and another takes its place. */
  exit() {
    const { time, random, database, broker, workers } = this.#world;
    if (this.clock.isDead) return;
    this.clock.isDead = true;
    for (const hangUp of this.#hangUps) hangUp(new StoreError('the process has gone'));
    const isOwn = ({ clock }) => clock === this.clock;
    time.after(this.#world.latency(), () => database.terminate(isOwn));
    time.after(random.between(0, 200), () => broker.drop(isOwn));
    time.after(random.between(10, 300), () => {
      workers[workers.indexOf(this)] = new Worker(this.#world);
    });
  }

  /** One transaction, as `Inbox.settle`. */
  async settle(entries, attempt, isStoring) {
    const world = this.#world;
    const handler = isStoring ? STORING_HANDLER : new Handler(world, this, attempt);
    try {
      return await world.database.transaction(this.clock, async (session) => {
        const tx = new Transaction(world, session);
        await tx.open(entries);
        const batch = await settleIn(tx, handler, entries);
        await tx.flush();
        return batch;
      });
    } catch (error) {
      if (entries.length === 1 && attempt.hasCalled) entries[0].delivery.sent.seen.lostAlone++;
      throw error;
    }
  }

  async #run() {
    const world = this.#world;
    const { storeFirst, batched, lanes, concurrency, retry } = world.settings;
    const { clock } = this;
    const stop = this.stopping.signal;
    const observe = ({ type, batch }) => {
      if (type === 'settled' && batch.stored > 0) this.#due.stored.notify();
    };
    const options = { clock, observe, stop };
    const keys = new HeldKeys();
    const crashes = new CrashNote(noteStore(world, clock), retry);
    const calls = new Semaphore(concurrency + 1);
    const handling = this.#inbox(false);
    const gated = {
      ...handling,
      settle: (...batch) => calls.take(() => handling.settle(...batch)),
    };
    const storing = this.#inbox(true);
    const { resumed } = this.#due;
    const arrivals = { ...(storeFirst ? storing : { ...gated, lanes, keys, crashes }), resumed };

    const called = storeFirst ? storing : handling;
    const limits = batched && !storeFirst ? { ...called.limits, messages: 1 } : called.limits;
    this.#callers = new Callers({ ...called, limits, lanes: concurrency + 1, keys }, options);

    await Promise.all([
      consume({ ...options, source: world.broker.sourceFor(clock), inbox: arrivals }),
      workStored({ ...gated, lanes: concurrency, crashes }, storedMessages(world, clock), {
        ...options,
        changed: this.#due.stored,
      }),
      workTimers(timersOf(world, clock), {
        ...options,
        changed: this.#due.timers,
        admitted: this.#due.stored,
      }),
      poll(() => this.#retryRequested(arrivals, options), { ...options, everyMs: 0 }),
      poll(async () => this.#lookForWork(), { ...options, everyMs: DUE_CHECK_MS }),
      new Wakeup().wait(stop).then(() => crashes.end()),
    ]);
  }

  #inbox(isStoring) {
    const { batched, batchSize } = this.#world.settings;
    const limits = { messages: isStoring ? 100 : batchSize, bytes: Infinity, weight: Infinity };
    return {
      limits: isStoring || batched ? limits : { ...limits, ms: TRANSACTION_MS },
      decode,
      settle: (entries, attempt) => this.settle(entries, attempt, isStoring),
    };
  }

  async #retryRequested(inbox, options) {
    const requested = await this.#world.database.run(this.clock, (session) =>
      session.rows('parked').filter((row) => row.isRequested),
    );
    const entries = requested.map(({ delivery, print, reason, id }) =>
      asRetry(decode([delivery])[0], {
        fingerprint: print,
        failedId: reason === 'handler_failed' ? id : undefined,
      }),
    );
    if (entries.length > 0) await settleAll(inbox, entries, options);
    else await this.#due.retries.wait(options.stop);
    return true;
  }

  #lookForWork() {
    const { database, time } = this.#world;
    const { pending, parked } = database.tables;
    if (database.isDown) return false;
    const isDue = (row) => !row.waiting && (row.leaseEnds ?? row.runAt) <= time.now;
    if (!database.pause.isOn) this.#due.resumed.notify();
    if (!database.pause.isOn && [...pending.values()].some(isDue)) this.#due.stored.notify();
    if (nextAdmission(database.tables) <= time.now + TIMER_HORIZON_MS) this.#due.timers.notify();
    if ([...parked.values()].some((row) => row.isRequested)) this.#due.retries.notify();
    return false;
  }
}
