import type { Entry } from '../commit/message.js';
import type { Attempt, BatchResult, Inbox } from '../commit/store.js';
import { Backoff, withSignal } from '../support/clock.js';
import {
  BatchError,
  isPassing,
  PausedError,
  StaleReadError,
  StoreError,
} from '../support/errors.js';
import { Wakeup } from '../support/mailbox.js';
import type { Loop } from '../support/poll.js';
import { firstBatch, freeAmong, HeldKeys, remove } from './batch.js';
import type { CrashNote } from './crashes.js';
import { Pace } from './pace.js';
import { blame } from './retry.js';

/** An inbox, with how its transactions may run. */
export interface Scheduled<V> extends Inbox<V> {
  /** The most transactions at once. Default: 1, which keeps the order of arrival. */
  readonly lanes?: number | undefined;
  readonly keys?: HeldKeys | undefined;
  /** Given if a message could kill the process. */
  readonly crashes?: CrashNote | undefined;
  /** Notified repeatedly while the inbox is not paused. Without it, a pause is polled. */
  readonly resumed?: Wakeup | undefined;
}

export interface SchedulerOptions<V> extends Omit<Loop, 'stop'> {
  /** Set if a caller waits. An outage, a lone failure or a blocked message is then an error. */
  readonly isImpatient?: boolean;
  /** The size of the first batch. Default: the limit. */
  readonly firstSize?: number | undefined;
  /** A commit has recorded these, each with its result in `batch`. */
  onSettled(entries: readonly Entry<V>[], batch: BatchResult): void;
  /** Called with entries that an error has dropped. Without this, an error ends `run`. */
  onError?(entries: readonly Entry<V>[], error: unknown): void;
  /** A transaction has found the inbox paused. Its entries wait, unless the scheduler is closed. */
  onPaused?(): void;
}

/** After this many lost races in a row, the cause cannot be a race between workers. */
const MAX_LOST_RACES = 20;
const HANDOVER_MS = 1;
/** A smaller batch would spend too much of its time on opening and committing. */
const LEAST_SHARE = 8;

/**
 * Every message is committed through a Scheduler. It runs entries in batches, in up to `lanes`
 * transactions at once, and never has a key or an ID in two of them. It waits out an outage or a
 * pause, and halves a batch that fails.
 */
export class Scheduler<V> {
  readonly #inbox: Scheduled<V>;
  readonly #options: SchedulerOptions<V>;
  readonly #lanes: number;
  readonly #keys: HeldKeys;
  readonly #pace: Pace;
  readonly #backoff: Backoff;
  /** Entries that are not in the crash note yet. They come after those in `#waiting`. */
  readonly #unnoted: Entry<V>[] = [];
  readonly #waiting: Entry<V>[] = [];
  readonly #closed = new AbortController();
  readonly #failed = new AbortController();
  readonly #ended = new Wakeup();
  #running = 0;
  #isNoting = false;
  #isPaused = false;
  #lostRaces = 0;

  constructor(inbox: Scheduled<V>, options: SchedulerOptions<V>) {
    this.#inbox = inbox;
    this.#options = options;
    this.#lanes = inbox.lanes ?? 1;
    this.#keys = inbox.keys ?? new HeldKeys();
    this.#pace = new Pace(inbox.limits, options.firstSize);
    this.#backoff = new Backoff(options.clock);
    this.#keys.listeners.add(this.#dispatch);
  }

  /** How many more entries it could start soon, or 0 if too few to be worth fetching. */
  get room(): number {
    const { size } = this.#pace;
    const queued = this.#unnoted.length + this.#waiting.length;
    if (size === 1) return Math.max(this.#lanes - this.#running - queued, 0);
    // A batch that is limited in time is small, so two for each lane hold no other worker up.
    const wanted = this.#lanes * size * (this.#inbox.limits.ms === undefined ? 1 : 2);
    return queued * 2 > wanted ? 0 : wanted - queued;
  }

  add(entries: readonly Entry<V>[]): void {
    const queue = this.#inbox.crashes ? this.#unnoted : this.#waiting;
    for (const entry of entries) queue.push(entry);
    this.#dispatch();
  }

  /** Removes the chosen entries from those that wait for a lane, and returns them. */
  withdraw(isChosen: (entry: Entry<V>) => boolean): Entry<V>[] {
    const chosen = this.#waiting.filter(isChosen);
    remove(this.#waiting, chosen);
    this.#inbox.crashes?.remove(chosen, false);
    return chosen;
  }

  /**
   * Runs `feed`, which adds entries until its signal aborts, and then closes the scheduler. Without
   * `isImpatient`, it rejects only on a SettingsError or a bug.
   */
  async run(
    stops: readonly (AbortSignal | undefined)[],
    feed: (ending: AbortSignal) => Promise<unknown>,
  ): Promise<void> {
    await withSignal([...stops, this.#failed.signal], (ending) => {
      ending.addEventListener('abort', () => void this.close());
      return feed(ending);
    }).finally(() => this.close());
    this.#failed.signal.throwIfAborted();
  }

  /** Begins no more transactions, and resolves once those that are open have ended. */
  async close(): Promise<void> {
    this.#closed.abort();
    this.#keys.listeners.delete(this.#dispatch);
    for (;;) {
      // A write to the crash note may wait behind a suspect, which waits for these entries to
      // leave.
      this.withdraw(() => true);
      if (this.#running === 0 && !this.#isNoting) return;
      await this.#ended.wait();
    }
  }

  readonly #dispatch = (): void => {
    if (this.#isPaused) {
      this.#unnote();
      return;
    }
    const waiting = this.#waiting;
    const lanes = this.#lanes;
    const size = Math.min(this.#pace.size, this.#share());
    while (!this.#closed.signal.aborted && this.#running < lanes && waiting.length > 0) {
      const holdsKeys = lanes > 1 || 'caller' in (waiting[0] as Entry);
      const free = holdsKeys
        ? freeAmong(waiting, this.#keys, size, lanes - this.#running)
        : waiting;
      const batch = firstBatch(free, { ...this.#inbox.limits, messages: size });
      if (batch.length === 0) break;
      remove(waiting, batch);
      void this.#runLane(batch, holdsKeys ? batch : []);
    }
    if (!this.#isNoting && !this.#closed.signal.aborted && this.#isNoteDue())
      void this.#note(this.#inbox.crashes as CrashNote);
  };

  /** Each write repeats the whole note, so entries gather for it unless a lane could start one. */
  #isNoteDue(): boolean {
    const unnoted = this.#unnoted;
    const waiting = this.#waiting.length;
    if (waiting < Math.min(unnoted.length, this.#lanes * this.#pace.size)) return true;
    const isFree = ({ orderKey }: Entry): boolean => !this.#keys.names.has(orderKey);
    return this.#running < this.#lanes && unnoted.some(isFree);
  }

  /** Batches shrink as a backlog runs out, so that no lane is left with much when others are idle. */
  #share(): number {
    if (this.#inbox.limits.ms === undefined) return Infinity;
    const queued = this.#unnoted.length + this.#waiting.length;
    return Math.max(Math.ceil((2 * queued) / this.#lanes), LEAST_SHARE);
  }

  async #note(crashes: CrashNote): Promise<void> {
    this.#isNoting = true;
    try {
      const offered = [...this.#unnoted];
      const count = await crashes.add(offered, this.#closed.signal);
      // A pause may have put earlier entries back in `#unnoted` meanwhile.
      if (this.#unnoted[0] !== offered[0]) crashes.remove(offered.slice(0, count), false);
      else for (const entry of this.#unnoted.splice(0, count)) this.#waiting.push(entry);
    } catch (error) {
      if (isPassing(error)) {
        this.#options.observe({ type: 'fault', part: 'database', error });
        await this.#backoff.wait(this.#closed.signal);
      } else this.#drop(this.#unnoted.splice(0), error);
    }
    this.#isNoting = false;
    this.#ended.notify();
    this.#dispatch();
  }

  async #waitOutPause(): Promise<void> {
    if (this.#isPaused) return;
    this.#isPaused = true;
    this.#options.onPaused?.();
    await (this.#inbox.resumed ?? this.#backoff).wait(this.#closed.signal);
    this.#isPaused = false;
    this.#dispatch();
  }

  /** Takes waiting entries off the crash note, since they cannot cause a crash during a pause. */
  #unnote(): void {
    if (!this.#inbox.crashes || this.#waiting.length === 0) return;
    const all = this.withdraw(() => true).concat(this.#unnoted.splice(0));
    for (const entry of all) this.#unnoted.push(entry);
  }

  async #runLane(batch: readonly Entry<V>[], held: readonly Entry<V>[]): Promise<void> {
    this.#running++;
    this.#keys.hold(held);
    const attempt = {
      behind: this.#waiting,
      isContended: this.#pace.isContended,
      hasCalled: false,
    };
    const { rest, pauses } = await this.#settle(batch, attempt).catch((error: unknown) =>
      this.#afterError(batch, attempt, error),
    );
    if (pauses) await this.#backoff.wait(this.#closed.signal);
    // Unsettled entries go back to the front, which keeps each key's order.
    if (rest.length > 0)
      for (const entry of rest.concat(this.#waiting.splice(0))) this.#waiting.push(entry);
    this.#keys.release(held);
    this.#running--;
    this.#ended.notify();
    for (const dispatch of this.#keys.listeners) dispatch();
  }

  async #settle(entries: readonly Entry<V>[], attempt: Attempt<V>): Promise<LaneEnd<V>> {
    const { clock, observe, isImpatient, onSettled } = this.#options;
    if (!isImpatient) observe({ type: 'settling', size: entries.length });
    const startedAt = clock.now();
    const batch = await this.#inbox.settle(entries, attempt);
    const durationMs = clock.now() - startedAt;
    // This commit has passed a busy row to another lane, which must not wait for the work below.
    if (attempt.isContended && this.#running > 1) await clock.sleep(HANDOVER_MS);
    const { count, blocked } = batch;
    const [settled, rest] = [entries.slice(0, count), entries.slice(count)];
    this.#lostRaces = 0;
    if (count > 0) this.#backoff.reset();
    this.#pace.note(entries.length, batch, durationMs);
    this.#inbox.crashes?.remove(settled, batch.stored === 0 && batch.parked.length === 0);
    // The message that gave way runs alone next, where it may wait for its lock.
    if (batch.gaveWay) (rest[0] as Entry).largestBatch = 1;
    observe({ type: 'settled', batch, durationMs });
    onSettled(settled, batch);
    if (blocked && isImpatient) this.#drop(rest.splice(0, 1), new StoreError(blocked.advice));
    return { rest, pauses: blocked !== undefined && count === 0 && !isImpatient };
  }

  #afterError(batch: readonly Entry<V>[], { hasCalled }: Attempt<V>, error: unknown): LaneEnd<V> {
    const { observe, isImpatient } = this.#options;
    if (error instanceof PausedError && !isImpatient) {
      void this.#waitOutPause();
      return { rest: batch };
    }
    const only = batch.length === 1 ? batch[0] : undefined;
    const isRace =
      error instanceof StaleReadError ||
      (isImpatient && only && error instanceof BatchError && error.isDeadlock);
    if (isRace && ++this.#lostRaces <= MAX_LOST_RACES) return { rest: batch };
    const isOutage = error instanceof StoreError && !isImpatient;
    // The waiting entries are dropped too, or each batch would wait for the same fault.
    if (!isOutage && !(error instanceof BatchError))
      return this.#drop(batch.concat(this.#waiting.splice(0)), error);

    observe({ type: 'fault', part: isOutage ? 'database' : 'batch', error });
    // A batch that is too much for the database can look like an outage, so that is halved too.
    for (const entry of batch) entry.largestBatch = Math.ceil(batch.length / 2);
    if (only?.kind === 'message' && blame(only, error, hasCalled)) return { rest: batch };
    if (only && isImpatient) return this.#drop(batch, error);
    return { rest: batch, pauses: isOutage || only !== undefined };
  }

  #drop(entries: readonly Entry<V>[], error: unknown): LaneEnd<V> {
    this.#inbox.crashes?.remove(entries, false);
    if (this.#options.onError) this.#options.onError(entries, error);
    else this.#failed.abort(error);
    return { rest: [] };
  }
}

interface LaneEnd<V> {
  /** What is to be tried again. */
  readonly rest: readonly Entry<V>[];
  readonly pauses?: boolean;
}
