import { TIMER_HORIZON_MS } from '@acklast/core';
import { gathering } from '../database/gather.js';
import type { Database } from '../database/port.js';
import { rows } from '../database/session.js';
import { interval, sql, texts } from '../database/sql.js';
import { nextAdmission } from './timers.js';

/** The kinds of work that an inbox has waiting in the database. */
export interface Due {
  readonly outbox: boolean;
  /** Stored messages that are due, or whose lease has run out. */
  readonly stored: boolean;
  /** Timers that are nearly due, or keys that have been freed. */
  readonly timers: boolean;
  readonly retries: boolean;
  /** Whether the inbox is not paused, so that what a pause held back can go on. */
  readonly resumed: boolean;
}

/** Whether a row of `pending` can be leased once it is due. */
export const CAN_BE_LEASED = sql`NOT waiting AND (holder IS NULL OR lease_ends <= now())`;

// These are written as minimums and maximums so that the planner always walks an index. A backlog is
// read from its end, since its leased and deleted rows come first.
const dueInAll = gathering((database, names: readonly string[]) =>
  rows<Due & { name: string }>(
    database,
    sql`SELECT name, paused_at IS NULL AS resumed, EXISTS (SELECT FROM acklast.unsent_routes(i.id)) AS outbox,
          paused_at IS NULL AND
            (SELECT max(run_at) FROM acklast.pending WHERE inbox = i.id AND run_at <= now() AND ${CAN_BE_LEASED}) IS NOT NULL AS stored,
          ${nextAdmission(sql`i.id`)} <= now() + ${interval(TIMER_HORIZON_MS)} IS TRUE AS timers,
          (SELECT min(id) FROM acklast.rejections WHERE inbox = i.id AND retry IS NOT NULL) IS NOT NULL AS retries
        FROM acklast.inboxes i WHERE name = ANY (${texts(names)})`,
  ),
);

export async function dueIn(database: Database, name: string): Promise<Due | undefined> {
  return (await dueInAll(database, name)).find((row) => row.name === name);
}

// Conditions on the inbox `i`.
const HAS_UNSENT = sql`EXISTS (SELECT FROM acklast.unsent_routes(i.id))`;
const HAS_RETRY = sql`EXISTS (SELECT FROM acklast.rejections WHERE inbox = i.id AND retry IS NOT NULL)`;

/**
 * The time until the inbox has something to handle or, with `canPublish`, to publish. It may be
 * negative or infinite.
 */
export async function msUntilDue(
  database: Database,
  name: string,
  canPublish: boolean,
): Promise<number> {
  const [row] = await rows<{ ms: number | null }>(
    database,
    sql`SELECT (extract(epoch FROM least(
            (SELECT min(run_at) FROM acklast.pending WHERE inbox = i.id AND NOT waiting),
            ${nextAdmission(sql`i.id`)},
            (SELECT now() WHERE ${HAS_RETRY} OR ${canPublish ? HAS_UNSENT : sql`false`})) - now()) * 1000)::float8 AS ms
        FROM acklast.inboxes i WHERE name = ${name}`,
  );
  return row?.ms ?? Infinity;
}

/**
 * Whether nothing is left to handle or to publish, apart from held keys and timers that are not
 * due. If `hasTimers` is false, no timer counts.
 */
export async function isDrained(
  database: Database,
  name: string,
  { hasTimers = true } = {},
): Promise<boolean> {
  const [row] = await rows<{ busy: boolean }>(
    database,
    sql`SELECT EXISTS (SELECT FROM acklast.pending WHERE inbox = i.id AND NOT waiting)
            OR ${hasTimers ? nextAdmission(sql`i.id`) : sql`NULL`} <= now() IS TRUE
            OR ${HAS_UNSENT} OR ${HAS_RETRY} AS busy
        FROM acklast.inboxes i WHERE name = ${name}`,
  );
  return !row?.busy;
}
