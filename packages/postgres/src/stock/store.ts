import type { Books, Line, Loaded, StockEvent, StockTransaction } from '@acklast/core';
import type { Database } from '../database/port.js';
import { DEFAULT_TIMEOUT_MS } from '../database/session.js';
import { sql } from '../database/sql.js';
import { STOCK } from '../inbox/registry.js';
import { Store } from '../inbox/store.js';
import { Transaction } from '../inbox/transaction.js';
import { balanceWrites, checkStillMissing, lockBalances } from './balances.js';
import { KEEP_DESTINATION } from './destination.js';
import { holdWrites, lockHolds, NONE_DUE } from './holds.js';

export class LedgerTransaction extends Transaction implements StockTransaction {
  async load(events: readonly StockEvent[]): Promise<Loaded> {
    const wanted = new Map<string, Line>();
    const named = new Set<string>();
    for (const event of events) {
      for (const line of event.lines) wanted.set(line.key, line);
      if ('holdId' in event) named.add(event.holdId);
    }
    // Most batches involve no hold, and find that out in the statement that locks their stock.
    const plain = named.size === 0 && (await this.#lock(wanted, NONE_DUE));
    if (plain) return { books: plain, moreDue: false };

    const { holds, moreDue } = await lockHolds(this.session, [...named]);
    for (const hold of holds) for (const [key, line] of hold.lines) wanted.set(key, line);
    const books = (await this.#lock(wanted)) as Books;
    for (const hold of holds) books.holds.set(hold.holdId, hold);
    return { books, moreDue };
  }

  async #lock(wanted: Map<string, Line>, condition = sql`true`): Promise<Books | undefined> {
    const lines = [...wanted.values()];
    const books = await lockBalances(this.session, lines, condition);
    if (books) await checkStillMissing(this.session, books, lines);
    return books;
  }

  save(books: Books): void {
    this.write(() => [...holdWrites(books), ...balanceWrites(books, this.batch)]);
  }
}

/** Compiling a plan takes longer than running any of the ledger's statements. */
export const NO_JIT = sql`set_config('jit', 'off', true)`;

/** Every row is wanted by its key. A scan looks cheap to the planner, but grows with the ledger. */
export const BY_INDEX = sql`${NO_JIT}, set_config('enable_seqscan', 'off', true),
  set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true)`;

export function stockStore(
  database: Database,
  timeoutMs = DEFAULT_TIMEOUT_MS,
): Store<LedgerTransaction> {
  // The last two free the locks of a worker that is paused or cut off. PostgreSQL 17 added the last.
  const settings = sql`${KEEP_DESTINATION}, ${BY_INDEX}, set_config('work_mem', '32MB', true),
    set_config('lock_timeout', ${String(Math.ceil(timeoutMs / 2))}, true),
    set_config('statement_timeout', ${String(timeoutMs)}, true),
    set_config('idle_in_transaction_session_timeout', ${String(timeoutMs)}, true),
    CASE WHEN current_setting('transaction_timeout', true) IS NOT NULL
      THEN set_config('transaction_timeout', ${String(timeoutMs * 3)}, true) END`;
  return new Store({
    database,
    name: STOCK,
    timeoutMs,
    settings,
    begin: (opening) => new LedgerTransaction(opening),
    speculate: true,
    prepare: true,
  });
}
