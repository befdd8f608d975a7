// The queue of each key in `pending`, in which all rows but the first are `waiting`.
import { hash } from 'node:crypto';
import { nameFlaw } from '@acklast/core';
import type { Session } from '../database/session.js';
import { type Statement, sql } from '../database/sql.js';

/** A key as it is stored. A key that is empty, too long or invalid text is kept as its digest. */
export function orderKeyOf(key: string | number | bigint | null | undefined): string | undefined {
  if (key === null || key === undefined) return undefined;
  const text = String(key);
  return nameFlaw(text) ? hash('sha256', text, 'base64') : text;
}

/** Counts of rows that can run into millions stop here. */
export const MAX_COUNTED = 100_000;

/** Counts up to MAX_COUNTED rows. `rows` is the SQL that follows FROM. */
export function countUpTo(rows: Statement): Statement {
  return sql`(SELECT count(*) FROM (SELECT FROM ${rows} LIMIT ${MAX_COUNTED}) counted)`;
}

/**
 * The SQL after FROM that selects a key's messages in order. It uses a range, since with an
 * equality the planner would walk all positions whenever one key has most of the rows.
 */
export function rowsOfKey(inbox: Statement, key: Statement, condition = sql`true`): Statement {
  return sql`acklast.pending WHERE inbox = ${inbox} AND order_key >= ${key} AND order_key <= ${key}
    AND ${condition} ORDER BY order_key, position`;
}

/**
 * Without this lock, a message could queue behind one that is just leaving, and wait for ever. It
 * covers the whole inbox, so a frozen process must not keep it for as long as a handler may take.
 */
export function lockQueues(inbox: Statement): Statement {
  return sql`SELECT pg_advisory_xact_lock(hashtext('acklast.pending'), ${inbox}::int4),
    CASE WHEN current_setting('idle_in_transaction_session_timeout')::interval > '30 s'
      THEN set_config('idle_in_transaction_session_timeout', '30s', true) END`;
}

/**
 * Clears `waiting` on the first message of each key. A caller's open cancel may keep that row
 * locked for long, so its key is noted in `freed_keys` for later. The row count is the number of
 * those notes.
 */
export function letThrough(inbox: Statement, keys: Statement): Statement {
  return sql`
    WITH firsts AS (
      SELECT position, order_key, (
        SELECT true FROM acklast.pending WHERE position = p.position AND parked IS NULL FOR UPDATE SKIP LOCKED
      ) AS is_free
      FROM acklast.pending p WHERE waiting AND parked IS NULL AND position = ANY (ARRAY(
        SELECT (SELECT position FROM ${rowsOfKey(inbox, sql`key`)} LIMIT 1) FROM unnest(${keys}) key))
    ), through AS (
      UPDATE acklast.pending SET waiting = false WHERE position = ANY (ARRAY(SELECT position FROM firsts WHERE is_free))
    )
    INSERT INTO acklast.freed_keys (inbox, order_key) SELECT ${inbox}, order_key FROM firsts WHERE is_free IS NULL`;
}

/**
 * A transaction that is cancelling a row of `pending` may itself be waiting for a row that a
 * handler has locked, so a wait for it must be short.
 */
export const WAIT_BRIEFLY = sql`SET LOCAL lock_timeout = '200ms'`;

/**
 * Runs `change`, which adds or removes rows, and then lets the first message of each key through.
 * The last statements are deferred until the session's next one.
 */
export async function changeQueues(
  session: Session,
  inbox: Statement,
  keys: Statement | undefined,
  change: () => unknown,
): Promise<void> {
  if (keys) session.defer(lockQueues(inbox));
  session.defer(WAIT_BRIEFLY);
  await change();
  if (keys) session.defer(letThrough(inbox, keys));
  session.defer(sql`SET LOCAL lock_timeout TO DEFAULT`);
}

/**
 * Moves the due timers that meet `condition` to the end of their queues. A timer that is being
 * cancelled may yet stay, so the later timers of its key wait for it.
 */
export function admitTimers(inbox: Statement, condition: Statement): Statement {
  return sql`
    WITH found AS (
      SELECT ctid AS place, order_key, run_at, stored_at,
             (SELECT true FROM acklast.timers WHERE ctid = t.ctid FOR UPDATE SKIP LOCKED) IS TRUE AS is_free
      FROM acklast.timers t WHERE ${condition} AND inbox + 0 = ${inbox} AND run_at <= now() OFFSET 0
    ), due AS (
      DELETE FROM acklast.timers WHERE ctid = ANY (ARRAY(
        SELECT place FROM (
          SELECT *, bool_and(is_free) OVER (PARTITION BY order_key ORDER BY run_at, stored_at) AS is_next FROM found
        ) ordered WHERE is_free AND (is_next OR order_key IS NULL)))
      RETURNING *
    )
    INSERT INTO acklast.pending (inbox, event_id, order_key, waiting, run_at, stored_at, tries, payload, envelope)
    SELECT inbox, event_id, order_key, order_key IS NOT NULL, run_at, stored_at, 0, payload, envelope
    FROM due ORDER BY run_at, stored_at`;
}
