import {
  decodeStockEvent,
  nameFlaw,
  SettingsError,
  type StockEvent,
  stockHandler,
} from '@acklast/core';
import type { Database } from './database/port.js';
import { DURABLE, rows, run } from './database/session.js';
import { sql } from './database/sql.js';
import { deliveryOf, STORED_DELIVERY, type StoredDelivery } from './inbox/envelope.js';
import { showParked } from './inbox/parked.js';
import { inboxId, STOCK } from './inbox/registry.js';
import { despiteRaces } from './inbox/store.js';
import { type RetryOptions, type RetryResult, unpark } from './inbox/unpark.js';
import { expireHolds, stockInbox } from './stock/ledger.js';
import { type LedgerTransaction, stockStore } from './stock/store.js';

/**
 * Sends a parked message through every check again. The stock ledger's is decided here; another
 * inbox's is left for the process that has its handler.
 */
export async function retryParked(
  database: Database,
  id: number,
  options: RetryOptions = {},
): Promise<RetryResult> {
  const flaw = options.as === undefined ? undefined : nameFlaw(options.as);
  if (flaw) throw new SettingsError(`the new event ID ${flaw.detail}`);
  const parked = await showParked(database, id);
  if (!parked) return { status: 'not_found' };
  if (parked.reason === 'conflict' && options.as === undefined) {
    return {
      status: 'still_parked',
      reason: 'conflict',
      detail: 'a conflict needs a new event ID',
    };
  }
  if (parked.inbox !== STOCK) {
    const asked = await run(
      database,
      sql`UPDATE acklast.rejections SET retry = ${JSON.stringify({ as: options.as })}::jsonb
          WHERE id = ${id} AND status = 'parked' RETURNING ${DURABLE}`,
    );
    return { status: asked ? 'requested' : 'not_found' };
  }
  while (await expireHolds(database));
  const { decode } = stockInbox(database);
  return unpark<StockEvent, LedgerTransaction>(
    { store: stockStore(database), handler: stockHandler('record'), decode },
    parked,
    options,
  );
}

/** Records an event that a worker is waiting on as refused, which lets that worker go on. */
export async function refuseEvent(
  database: Database,
  eventId: string,
): Promise<'refused' | 'already_settled' | 'not_blocking'> {
  const [blocker] = await rows<StoredDelivery>(
    database,
    sql`SELECT ${STORED_DELIVERY} FROM acklast.blockers
        WHERE inbox = ${inboxId(STOCK)} AND event_id = ${eventId}`,
  );
  if (!blocker) return 'not_blocking';
  const entries = [decodeStockEvent(deliveryOf(blocker))];
  for (;;) {
    const { count, refused } = await despiteRaces(() =>
      stockStore(database).settle(stockHandler('always'), entries),
    );
    if (count > 0) return refused ? 'refused' : 'already_settled';
  }
}
