import {
  asRetry,
  type Entry,
  type Inbox,
  LeaseLostError,
  type Observer,
  type ParkReason,
  type Result,
  Settler,
  withSignal,
} from '@acklast/core';
import { systemClock as clock } from '../clock.js';
import type { Database } from '../database/port.js';
import { withSession } from '../database/session.js';
import { integers, sql } from '../database/sql.js';
import { deliveryOf, STORED_DELIVERY, type StoredDelivery } from './envelope.js';

export interface RetryOptions {
  /** A new event ID, which a conflict needs. */
  readonly as?: string | undefined;
  /** Skip the check that the message's key is its SKU. */
  readonly ignoreKey?: boolean | undefined;
}

export type RetryResult =
  | { readonly status: 'applied' | 'duplicate' | 'not_found' }
  /** Left to the process that has the inbox's handler. */
  | { readonly status: 'requested' }
  | { readonly status: 'refused'; readonly reason: string }
  | { readonly status: 'still_parked'; readonly reason: string; readonly detail: string };

/** By the ID among the parked messages. One that is missing was not parked. */
export type RetryResults = Map<number, RetryResult>;

export interface Retrier<V> {
  readonly database: Database;
  readonly inbox: Inbox<V>;
  readonly observe: Observer;
  /** Ends the work after the transaction in hand. */
  readonly stop: AbortSignal;
}

interface Row extends StoredDelivery {
  readonly id: number;
  readonly reason: ParkReason;
  readonly eventId: string | null;
  readonly request: RetryOptions | null;
}

const MAX_LOAD_BYTES = 8 * 1024 * 1024;

/**
 * Sends parked messages through the inbox's own batches, in the order given. Each stays parked unless
 * it passes every check. Without `options`, each has those that were recorded with its request.
 */
export async function retryInOrder<V>(
  { database, inbox, observe, stop }: Retrier<V>,
  ids: readonly number[],
  results: RetryResults,
  options?: RetryOptions,
): Promise<void> {
  const waits = new AbortController();
  const settler = new Settler(inbox, clock, (observation) => {
    observe(observation);
    if (observation.type === 'settled' && observation.settlement.blocked) waits.abort();
  });

  async function settleAll(entries: Entry<V>[], ending: AbortSignal): Promise<void> {
    while (entries.length > 0) {
      const settlement = await settler.next(entries, ending);
      if (!settlement) return;
      for (const [index, { retry }] of entries.splice(0, settlement.count).entries()) {
        results.set(retry?.parkedId ?? 0, retryResultOf(settlement.results[index] as Result));
      }
    }
  }

  await withSignal([stop, waits.signal], async (ending) => {
    for (let rest = ids; !ending.aborted; rest = rest.filter((id) => !results.has(id))) {
      const found = rest.length > 0 ? await load(database, rest) : [];
      if (found.length === 0) return;
      const entries = await entriesOf(inbox, found, options, ending);
      await settleAll(entries, ending).catch((error: unknown) => {
        if (!(error instanceof LeaseLostError)) throw error;
      });
    }
  });
  if (!waits.signal.aborted) return;
  for (const id of ids) if (!results.has(id)) results.set(id, NO_STOCK);
}

const NO_STOCK: RetryResult = {
  status: 'still_parked',
  reason: 'unknown_sku',
  detail: 'the ledger has no stock yet',
};

/** The first so many that are still parked. */
async function load(database: Database, ids: readonly number[]): Promise<Row[]> {
  const found = await withSession(database, (session) =>
    session.json<Row[] | null>(sql`
      SELECT json_agg(page ORDER BY n)::text AS json FROM (
        SELECT n, id, reason, event_id AS "eventId", retry AS request, ${STORED_DELIVERY} FROM (
          SELECT n, r.*, sum(octet_length(payload))
            OVER (ORDER BY n ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before
          FROM unnest(${integers(ids)}) WITH ORDINALITY AS wanted (id, n)
          JOIN acklast.rejections r USING (id) WHERE status = 'parked'
        ) sized WHERE coalesce(bytes_before, 0) < ${MAX_LOAD_BYTES}
      ) page`),
  );
  return found ?? [];
}

async function entriesOf<V>(
  inbox: Inbox<V>,
  found: readonly Row[],
  options: RetryOptions | undefined,
  signal: AbortSignal,
): Promise<Entry<V>[]> {
  const deliveries = found
    .map(deliveryOf)
    .map((delivery) => (options?.ignoreKey ? { ...delivery, key: undefined } : delivery));
  const decoded = await inbox.decode(deliveries, signal);
  return found.map(({ id, reason, eventId, request }, index) => {
    const as = (options ?? request)?.as;
    return asRetry(decoded[index] as Entry<V>, {
      parkedId: id,
      newId: as === eventId ? undefined : as,
      failedId: reason === 'handler_failed' ? (eventId ?? undefined) : undefined,
    });
  });
}

function retryResultOf(result: Result): RetryResult {
  if (result === 'duplicate') return { status: result };
  if ('kind' in result)
    return { status: 'still_parked', reason: result.reason, detail: result.detail };
  if (result.state === 'RECEIVED') return { status: 'requested' };
  return result.outcome === 'applied'
    ? { status: 'applied' }
    : { status: 'refused', reason: result.reason };
}
