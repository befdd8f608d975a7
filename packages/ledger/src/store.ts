import { type Handled, type Message, type Parked, StoreError } from '@acklast/core';
import {
  type Hold,
  type Line,
  type Loaded,
  type LoadedStock,
  linesOf,
  type StockEvent,
  type StockTransaction,
} from '@acklast/core/stock';
import {
  type Database,
  DEFAULT_TIMEOUT_MS,
  interval,
  KEEP_DESTINATION,
  LOCK_TIMEOUT,
  type Opening,
  sql,
  sqlState,
  Transaction,
} from '@acklast/postgres';
import { arrivalWrites, refOf } from './arrivals.js';
import { balanceWrites, checkStillMissing, LOCKING, lockBalances } from './balances.js';
import { GuessingStore } from './guessing-store.js';
import { holdWrites, lockHolds, NONE_DUE, rowsOfHold } from './holds.js';
import type { LockQueue } from './lock-queue.js';
import { loadParticulars } from './particulars.js';
import { LEDGER_SCHEMA, STOCK } from './schema.js';
import { setAsideSkipped } from './skipped.js';

/** How long a lock may hold up the requests that do not need it. */
export const SHORT_WAIT_MS = 100;

/** How a transaction that has callers waiting deals with other transactions' locks. */
export interface Locking {
  /** The waiting requests. A transaction with no events needs no queue. */
  readonly queue?: LockQueue;
  /** The lock timeout. */
  readonly waitMs: number;
  /** Whether to skip the stock rows and holds that are locked. */
  readonly skips: boolean;
}

/** A transaction that skips locks met one while writing, such as an uncommitted hold's. */
export class WriteLockedError extends StoreError {}

export class LedgerTransaction extends Transaction implements StockTransaction {
  readonly #queue: LockQueue | undefined;
  readonly #skips: boolean;

  constructor(opening: Opening, locking?: Locking) {
    super(opening);
    this.#queue = locking?.queue;
    this.#skips = locking?.skips ?? false;
  }

  override refOf(message: Message): string | undefined {
    return refOf(message);
  }

  override mark(
    messages: readonly Message[],
    results: readonly Handled[],
    holding: readonly Parked[],
  ): Promise<void> {
    this.write(() => arrivalWrites(messages, results.length, this.batch));
    return super.mark(messages, results, holding);
  }

  async load(events: readonly StockEvent[]): Promise<Loaded> {
    const wanted = new Map<string, Line>();
    // By hold ID, the lines of the amends.
    const named = new Map<string, Line[]>();
    const want = (line: Line): void => {
      if (line.choices) line.choices.forEach(want);
      else if (!wanted.has(line.key)) wanted.set(line.key, line);
    };
    events.forEach((event) => {
      linesOf(event).forEach(want);
      if (!('holdId' in event)) return;
      if (!named.has(event.holdId)) named.set(event.holdId, []);
      if (event.type === 'amend') named.get(event.holdId)?.push(...event.lines);
    });
    const loaded = await this.#lockAll(wanted, named);
    await loadParticulars(this.session, loaded.stock, events, wanted);
    return loaded;
  }

  async #lockAll(wanted: Map<string, Line>, named: ReadonlyMap<string, Line[]>): Promise<Loaded> {
    // Most batches involve no hold, and find that out in the statement that locks their stock.
    const plain = named.size === 0 && (await this.#lock(wanted, NONE_DUE));
    if (plain) return this.#gated({ stock: plain, moreDue: false }, wanted, []);

    const { holds, skipped, moreDue } = await lockHolds(
      this.session,
      [...named.keys()],
      this.#skips,
    );
    for (const hold of holds) {
      for (const line of rowsOfHold(hold, named.get(hold.holdId) ?? [])) wanted.set(line.key, line);
    }
    const stock = (await this.#lock(wanted)) as LoadedStock;
    for (const hold of holds) stock.holds.set(hold.holdId, hold);
    return this.#gated({ stock, moreDue }, wanted, skipped);
  }

  async #lock(wanted: Map<string, Line>, condition = sql`true`): Promise<LoadedStock | undefined> {
    const lines = [...wanted.values()];
    if (this.#skips)
      return lockBalances(this.session, lines, condition, sql`${LOCKING} SKIP LOCKED`);
    const stock = await lockBalances(this.session, lines, condition);
    if (stock) await checkStillMissing(this.session, stock, lines);
    return stock;
  }

  /**
   * Holds back the events that need a skipped row or hold, or one that an earlier request awaits.
   */
  async #gated(
    loaded: Loaded,
    wanted: Map<string, Line>,
    skipped: readonly Hold[],
  ): Promise<Loaded> {
    const queue = this.#queue;
    if (!this.#skips && !queue?.isAnyWaiting) return loaded;
    const { stock, moreDue } = loaded;
    const found = new Map([...stock.holds, ...skipped.map((hold) => [hold.holdId, hold] as const)]);
    const busy = this.#skips
      ? await setAsideSkipped(this.session, stock, wanted.values(), skipped)
      : new Set<string>();
    if (!queue) return loaded;
    if (moreDue && this.#skips) {
      // The next transaction might skip the same overdue holds, so all these events are made to
      // wait.
      const mustWait = (message: Message<StockEvent>): boolean => {
        queue.keep(message);
        return true;
      };
      return { stock, moreDue: false, mustWait };
    }
    const gate = queue.gate(busy);
    const holdOf = (event: StockEvent): Hold | undefined =>
      'holdId' in event ? (stock.holds.get(event.holdId) ?? found.get(event.holdId)) : undefined;
    return { ...loaded, mustWait: (message) => gate(message, holdOf(message.value)) };
  }

  override async flush(options?: { withCommit?: boolean }): Promise<void> {
    try {
      await super.flush(options);
    } catch (error) {
      if (!this.#skips || sqlState(error) !== LOCK_TIMEOUT) throw error;
      throw new WriteLockedError('a write waited too long for a lock', { cause: error });
    }
  }

  save(stock: LoadedStock): void {
    this.write(() => [...holdWrites(stock, this.batch), ...balanceWrites(stock, this.batch)]);
  }
}

/** Compiling a plan takes longer than running any of the ledger's statements. */
export const NO_JIT = sql`set_config('jit', 'off', true)`;

/** Forces index lookups. A scan can look cheap to the planner, but grows with the ledger. */
export const BY_INDEX = sql`${NO_JIT}, set_config('enable_seqscan', 'off', true),
  set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true)`;

export function stockStore(
  database: Database,
  timeoutMs = DEFAULT_TIMEOUT_MS,
  isJoined = false,
  locking?: Locking,
): GuessingStore<LedgerTransaction> {
  const lockMs = locking?.waitMs ?? Math.ceil(timeoutMs / 2);
  const lockTimeout = sql`set_config('lock_timeout', ${String(lockMs)}, true)`;
  // In a handler's shared transaction, keep its shorter timeout, so that its call still gives way.
  const unlessShorter = sql`CASE WHEN current_setting('lock_timeout')::interval
    NOT BETWEEN ${interval(1)} AND ${interval(lockMs)} THEN ${lockTimeout} END`;
  // The last frees the locks of a worker that froze in mid-statement. It needs PostgreSQL 17.
  const settings = sql`${KEEP_DESTINATION}, ${BY_INDEX}, set_config('work_mem', '32MB', true),
    ${isJoined ? unlessShorter : lockTimeout},
    set_config('statement_timeout', ${String(timeoutMs)}, true),
    CASE WHEN current_setting('transaction_timeout', true) IS NOT NULL
      THEN set_config('transaction_timeout', ${String(timeoutMs * 3)}, true) END`;
  return new GuessingStore({
    database,
    schema: LEDGER_SCHEMA,
    name: STOCK,
    timeoutMs,
    settings,
    begin: (opening) => new LedgerTransaction(opening, locking),
    isMended: isJoined,
  });
}
