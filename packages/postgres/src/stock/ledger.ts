import {
  type Inbox,
  type Publisher,
  poll,
  type RefusalPolicy,
  type Source,
  STOCK_BATCH_LIMITS,
  type StockEvent,
  stockHandler,
} from '@acklast/core';
import { systemClock as clock } from '../clock.js';
import { migrate } from '../database/migrate.js';
import type { Database } from '../database/port.js';
import { rows } from '../database/session.js';
import { sql } from '../database/sql.js';
import type { Destination } from '../inbox/outbox.js';
import { STOCK } from '../inbox/registry.js';
import { type RunControls, runInbox, type Task, whenReachable } from '../inbox/run.js';
import { despiteRaces } from '../inbox/store.js';
import { NONE_DUE } from './holds.js';
import { LedgerReader } from './reader.js';
import { stockStore } from './store.js';

export const DEFAULT_GROUP = 'stock-ledger-v1';
const EXPIRY_CHECK_MS = 500;

export interface StockInboxOptions {
  /** Default: `record`. */
  readonly onRefusal?: RefusalPolicy | undefined;
  /** The most messages in one transaction. Default: 20,000. */
  readonly batchSize?: number | undefined;
  /** For each statement, and for a worker that goes quiet in a transaction. Default: 10,000. */
  readonly timeoutMs?: number | undefined;
}

/** The stock ledger on a migrated database. */
export function stockInbox(database: Database, options: StockInboxOptions = {}): Inbox<StockEvent> {
  const store = stockStore(database, options.timeoutMs);
  const reader = new LedgerReader(database);
  const { onRefusal = 'record' } = options;
  // What waits behind a batch only counts while the ledger may be empty.
  let mayBeEmpty = true;
  return {
    limits: { ...STOCK_BATCH_LIMITS, messages: options.batchSize ?? STOCK_BATCH_LIMITS.messages },
    decode: (deliveries) => reader.decode(deliveries),
    async settle(entries, waiting = entries) {
      const handler = stockHandler(onRefusal, mayBeEmpty ? await reader.review(waiting) : waiting);
      const settlement = await store.settle(handler, await reader.review(entries));
      mayBeEmpty = settlement.blocked?.reason === 'unknown_sku';
      return settlement;
    },
  };
}

/** Frees one transaction's worth of the holds past their deadline. False if there were none. */
export async function expireHolds(database: Database): Promise<boolean> {
  const [{ none } = { none: true }] = await rows<{ none: boolean }>(
    database,
    sql`SELECT ${NONE_DUE} AS none`,
  );
  if (!none) await despiteRaces(() => stockInbox(database).settle([]));
  return !none;
}

export interface LedgerOptions extends StockInboxOptions, RunControls {
  readonly database: Database;
  readonly source: Source;
  /** The publisher for the ledger's destination, or undefined to leave relaying to another worker. */
  readonly publisherFor?: ((destination: Destination) => Publisher | undefined) | undefined;
}

/** A whole worker: migrates, then consumes, expires holds and relays outcomes until stopped. */
export async function runLedger(options: LedgerOptions): Promise<void> {
  const { database, publisherFor } = options;
  if (!(await whenReachable(() => migrate(database), options))) return;
  const expiry: Task = (stop, observe) =>
    poll(() => expireHolds(database), { everyMs: EXPIRY_CHECK_MS, clock, observe, stop });
  await runInbox({
    ...options,
    name: STOCK,
    inbox: stockInbox(database, options),
    defaultGroup: DEFAULT_GROUP,
    ordered: true,
    publisherFor: (destination) => (destination ? publisherFor?.(destination) : undefined),
    tasks: [expiry],
  });
}
