import {
  type BatchResult,
  type Entry,
  type Handler,
  StaleReadError,
  settleIn,
} from '@acklast/core';
import type { Database } from '../database/port.js';
import type { Schema } from '../database/schema.js';
import { mendSequences } from '../database/sequences.js';
import { transaction } from '../database/session.js';
import { type Statement, sql } from '../database/sql.js';
import { SIGN_OF_LIFE } from './attempts.js';
import { lockCallersIds, type Opening, open, type Transaction } from './transaction.js';

export interface StoreOptions<Tx extends Transaction> {
  readonly database: Database;
  readonly schema: Schema;
  readonly name: string;
  readonly timeoutMs: number;
  /** Select-list items that set the transaction's server-side timeouts. */
  readonly settings: Statement;
  readonly begin: (opening: Opening) => Tx;
  /** Whether a user's handler runs in the transactions. If not, every statement can be prepared. */
  readonly isShared: boolean;
  /** Whether the sequences are known to be ahead of the numbers in their tables. */
  readonly isMended?: boolean | undefined;
}

/** Runs an inbox's transactions. */
export class Store<Tx extends Transaction> {
  readonly #options: StoreOptions<Tx>;
  /** The last batch number drawn. Undefined until the sequences have been checked. */
  #lastBatch: number | undefined;

  constructor(options: StoreOptions<Tx>) {
    this.#options = options;
    if (options.isMended) this.#lastBatch = 0;
  }

  /**
   * As `Inbox.settle`. With `guessed`, the handler runs on IDs that were not looked up, and a
   * collision ends in a StaleReadError.
   */
  async settle<V>(
    handler: Handler<V, Tx>,
    entries: readonly Entry<V>[],
    { guessed = false } = {},
  ): Promise<BatchResult> {
    const { database, schema, name, timeoutMs, begin, isShared } = this.#options;
    const settings = isShared
      ? sql`${this.#options.settings}, ${SIGN_OF_LIFE}`
      : this.#options.settings;
    if (this.#lastBatch === undefined) await mendSequences(database, schema);
    const lastBatch = this.#lastBatch ?? 0;
    try {
      return await transaction(
        database,
        { timeoutMs, isShared, prepare: !isShared },
        async (session) => {
          if (isShared) lockCallersIds(session, name, entries);
          const tx = begin(await open(session, name, entries, { settings, guessed }));
          // The database may have moved, by logical replication, while this process ran.
          if (tx.batch <= lastBatch) throw new StaleReadError('the sequences have gone back');
          this.#lastBatch = tx.batch;
          const batch = await settleIn(tx, handler, entries);
          if (entries.length > 0) tx.count(batch);
          await tx.flush({ withCommit: isShared });
          return batch;
        },
      );
    } catch (error) {
      if (error instanceof StaleReadError) this.#lastBatch = undefined;
      throw error;
    }
  }
}
