// Retries of a library inbox's messages, which only a process that has its handler can carry out.
import { ID_IS_TAKEN } from '@acklast/core';
import type { Database } from '../database/port.js';
import { DURABLE, rows, run, withSession } from '../database/session.js';
import { integers, sql, storable, texts } from '../database/sql.js';
import { lockParked } from './parking.js';
import { inboxId } from './registry.js';
import {
  type Retrier,
  type RetryOptions,
  type RetryResult,
  type RetryResults,
  retryInOrder,
} from './retry.js';

/** Asks the processes that have these messages' handlers to retry them. */
export async function requestRetries(
  database: Database,
  ids: readonly number[],
  results: RetryResults,
  { as }: RetryOptions,
): Promise<void> {
  // Crashes from before the request no longer count against a message.
  const { rows: found } = await withSession(database, (session) =>
    session.run<{ id: string; asked: string }>(sql`
      WITH wanted AS (
        SELECT *, ${as ?? null}::text IS DISTINCT FROM event_id AND EXISTS (
          SELECT FROM acklast.markers m WHERE m.event_id = ${as ?? null} AND m.inbox = held.inbox
        ) AS taken FROM (${lockParked(ids)}) held
      ), asked AS (
        UPDATE acklast.rejections SET retry = ${JSON.stringify({ as })}::jsonb
        WHERE id = ANY (ARRAY(SELECT id FROM wanted WHERE NOT taken))
      ), pardoned AS (
        DELETE FROM acklast.attempts
        WHERE cardinality(event_ids) = 1 AND (event_ids[1], inbox) IN (SELECT event_id, inbox FROM wanted)
      )
      SELECT id::text, (NOT taken)::text AS asked, ${DURABLE} FROM wanted`),
  );
  const taken: RetryResult = { status: 'still_parked', reason: 'conflict', detail: ID_IS_TAKEN };
  for (const { id, asked } of found) {
    results.set(Number(id), asked === 'true' ? { status: 'requested' } : taken);
  }
}

const REQUESTS_AT_ONCE = 5000;

/** Carries out the oldest retries that operators have asked of this inbox. False if there are none. */
export async function retryRequested<V>(retrier: Retrier<V>, name: string): Promise<boolean> {
  const { database } = retrier;
  const requested = await rows<{ id: number }>(
    database,
    sql`SELECT id FROM acklast.rejections WHERE inbox = ${inboxId(name)} AND retry IS NOT NULL
        ORDER BY id LIMIT ${REQUESTS_AT_ONCE}`,
  );
  const results: RetryResults = new Map();
  await retryInOrder(
    retrier,
    requested.map(({ id }) => id),
    results,
  );
  const failed = [...results].flatMap(([id, result]) =>
    result.status === 'still_parked' ? [{ id, detail: storable(result.detail) }] : [],
  );
  if (failed.length > 0) {
    await run(
      database,
      sql`UPDATE acklast.rejections r SET retry = NULL, detail = failed.detail
          FROM unnest(${integers(failed.map(({ id }) => id))}, ${texts(failed.map(({ detail }) => detail))})
            AS failed (id, detail)
          WHERE r.id = failed.id AND status = 'parked'`,
    );
  }
  return requested.length > 0;
}
