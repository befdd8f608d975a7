import {
  BatchError,
  type Entry,
  type Handler,
  type Settlement,
  StaleReadError,
  StoreError,
  settleIn,
} from '@acklast/core';
import { isContention } from '../database/faults.js';
import type { Database } from '../database/port.js';
import { mendSequences } from '../database/sequences.js';
import { type Session, transaction } from '../database/session.js';
import type { Statement } from '../database/sql.js';
import { lockRetries } from './parking.js';
import { type Opening, open, type Transaction } from './transaction.js';

export interface StoreOptions<Tx extends Transaction> {
  readonly database: Database;
  readonly name: string;
  readonly timeoutMs: number;
  /** Select-list items that set the transaction's server-side timeouts. */
  readonly settings: Statement;
  readonly begin: (opening: Opening) => Tx;
  /** Whether a handler may be run on IDs that were not looked up, and rolled back on a collision. */
  readonly speculate: boolean;
  /** Whether the transaction has only the store's own statements, which can then be prepared. */
  readonly prepare?: boolean;
}

export interface SettleHooks {
  /** Runs in the transaction, before the IDs are looked up. */
  readonly before?: (session: Session) => Promise<void>;
  /** Runs before the last writes. */
  readonly after?: (settlement: Settlement, tx: Transaction) => void;
}

/** Below this many IDs, a lookup costs next to nothing. */
const SPECULATE_FROM = 100;
const MAX_CAUTION = 64;

/** Runs an inbox's transactions. */
export class Store<Tx extends Transaction> {
  readonly #options: StoreOptions<Tx>;
  /** How many batches must be all new before lookups are skipped. It grows with each wrong guess. */
  #caution = 2;
  #allNewBatches = 0;
  /** The last batch number drawn. Undefined until the sequences are known to be past their tables. */
  #lastBatch: number | undefined;

  constructor(options: StoreOptions<Tx>) {
    this.#options = options;
  }

  /** As `Inbox.settle`. */
  async settle<V>(
    handler: Handler<V, Tx>,
    entries: readonly Entry<V>[],
    { before, after }: SettleHooks = {},
  ): Promise<Settlement> {
    const { database, name, timeoutMs, settings, begin, speculate, prepare } = this.#options;
    const guess =
      speculate && entries.length >= SPECULATE_FROM && this.#allNewBatches >= this.#caution;
    if (this.#lastBatch === undefined) await mendSequences(database);
    const lastBatch = this.#lastBatch ?? 0;
    try {
      return await transaction(database, { timeoutMs, prepare }, async (session) => {
        await before?.(session);
        await lockRetries(session, entries);
        const tx = begin(await open(session, name, entries, { settings, guessed: guess }));
        // The database can be moved under a running process.
        if (tx.batch <= lastBatch) throw new StaleReadError('the sequences have gone back');
        this.#lastBatch = tx.batch;
        this.#allNewBatches = tx.known.size > 0 ? 0 : this.#allNewBatches + 1;
        const settlement = await settleIn(tx, handler, entries);
        after?.(settlement, tx);
        if (settlement.count > 0) tx.count(settlement);
        await tx.flush();
        return settlement;
      });
    } catch (error) {
      this.#allNewBatches = 0;
      if (error instanceof StaleReadError) this.#lastBatch = undefined;
      if (guess && error instanceof StaleReadError) {
        this.#caution = Math.min(this.#caution * 2, MAX_CAUTION);
      }
      throw error;
    }
  }
}

/**
 * For a caller with no settler: runs `attempt` again after a lost race or a deadlock. If those go on,
 * it rejects with a StoreError.
 */
export async function despiteRaces<T>(attempt: () => Promise<T>): Promise<T> {
  for (let triesLeft = 10; ; triesLeft--) {
    try {
      return await attempt();
    } catch (error) {
      const isPassing = error instanceof BatchError && !error.costsTry;
      if (triesLeft > 0 && (error instanceof StaleReadError || (isPassing && isContention(error))))
        continue;
      throw isPassing ? new StoreError(error.message, { cause: error.cause }) : error;
    }
  }
}
