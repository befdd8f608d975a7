import { nameFlaw, type Observation, SettingsError } from '@acklast/core';
import type { Database } from './database/port.js';
import { rows } from './database/session.js';
import { integers, sql } from './database/sql.js';
import { deliveryOf, STORED_DELIVERY, type StoredDelivery } from './inbox/envelope.js';
import { inboxId, STOCK } from './inbox/registry.js';
import {
  type RetryOptions,
  type RetryResult,
  type RetryResults,
  retryInOrder,
} from './inbox/retry.js';
import { requestRetries } from './inbox/retry-requests.js';
import { despiteRaces } from './inbox/store.js';
import { stockInbox } from './stock/ledger.js';

const NEEDS_ID: RetryResult = {
  status: 'still_parked',
  reason: 'conflict',
  detail: 'a conflict needs a new event ID',
};

/**
 * Sends parked messages through every check again, in the order given. The stock ledger's are decided
 * here, and another inbox's are left for the process that has its handler. Each result is put in
 * `results` once it has committed, so after a failure that tells what was done.
 */
export async function retryParked(
  database: Database,
  ids: readonly number[],
  options: RetryOptions = {},
  results: RetryResults = new Map(),
): Promise<RetryResult[]> {
  const flaw = options.as === undefined ? undefined : nameFlaw(options.as);
  if (flaw) throw new SettingsError(`the new event ID ${flaw.detail}`);
  const parked = await rows<{ id: number; isStock: boolean; isConflict: boolean }>(
    database,
    sql`SELECT id, inbox = ${inboxId(STOCK)} AS "isStock", reason = 'conflict' AS "isConflict"
        FROM unnest(${integers([...new Set(ids)])}) WITH ORDINALITY AS wanted (id, n)
        JOIN acklast.rejections USING (id) WHERE status = 'parked' ORDER BY n`,
  );
  const own: number[] = [];
  const others: number[] = [];
  for (const { id, isStock, isConflict } of parked) {
    if (isConflict && options.as === undefined) results.set(id, NEEDS_ID);
    else (isStock ? own : others).push(id);
  }
  if (others.length > 0) await requestRetries(database, others, results, options);
  await impatiently((observe, stop) =>
    retryInOrder({ database, inbox: stockInbox(database), observe, stop }, own, results, options),
  );
  return ids.map((id) => results.get(id) ?? { status: 'not_found' });
}

/** An operator is waiting, so a fault that a smaller batch cannot avoid is an error. */
async function impatiently(
  work: (observe: (observation: Observation) => void, stop: AbortSignal) => Promise<void>,
): Promise<void> {
  const failed = new AbortController();
  let size = 0;
  await work((observation) => {
    if (observation.type === 'settling') size = observation.size;
    if (observation.type !== 'fault') return;
    if (observation.part === 'database' || size === 1) failed.abort(observation.error);
  }, failed.signal);
  failed.signal.throwIfAborted();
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
  const inbox = stockInbox(database, { onRefusal: 'always' });
  const entries = await inbox.decode([deliveryOf(blocker)]);
  for (;;) {
    const { count, refused } = await despiteRaces(() => inbox.settle(entries));
    if (count > 0) return refused ? 'refused' : 'already_settled';
  }
}
