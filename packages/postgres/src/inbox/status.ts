import { type Destination, isDigest, quoteLongIntegers, type Route } from '@acklast/core';
import type { Database } from '../database/port.js';
import { inSnapshot, rows } from '../database/session.js';
import { type Statement, sql } from '../database/sql.js';
import { BLOCKERS, type Blocker } from './blocking.js';
import { CAN_BE_LEASED } from './due.js';
import { GAPS, type Gap } from './gaps.js';
import { countParked, listParked, type ParkedSummary } from './parked.js';
import { type Absence, LATELY, type LiveProcess, PROCESSES } from './processes.js';
import { STORED_COUNTS, type StoredCounts } from './stored-counts.js';
import type { StoredState } from './stored-list.js';

export interface EventRecord {
  readonly inbox: string;
  readonly eventId: string;
  readonly state: 'RECEIVED' | 'PROCESSING' | 'PROCESSED' | 'PARKED';
  /** What an operator is told while it is RECEIVED or PROCESSING. */
  readonly storedState: StoredState | null;
  /** Null until PROCESSED. */
  readonly outcome: 'applied' | 'refused' | null;
  readonly reason: string | null;
  readonly detail: unknown;
  /** A stock event's `ref`, until it is pruned. */
  readonly ref: string | null;
  /** Null if only its digest is kept. */
  readonly content: unknown;
  readonly settledAt: string | null;
  /** Failed tries, and the last one's error, while RECEIVED or PROCESSING. */
  readonly tries: number | null;
  readonly error: string | null;
  /** The transaction that wrote its marker. Null once pruned. */
  readonly batch: number | null;
}

export interface EventLookup<Each = EventRecord> {
  /** One for each inbox that has the ID. */
  readonly records: Each[];
  /** The oldest 100. */
  readonly parked: ParkedSummary[];
  readonly parkedCount: number;
  readonly blocking: Blocker[];
}

/** Everything on record under an event ID, in one inbox or in all. */
export async function lookUpEvent(
  database: Database,
  eventId: string,
  inbox?: string,
): Promise<EventLookup> {
  const isWanted = inbox === undefined ? sql`true` : sql`i.name = ${inbox}`;
  type Stored = { content: string; detail: string | null };
  const found = await rows<EventRecord & Stored>(
    database,
    sql`SELECT i.name AS inbox, event_id AS "eventId",
          CASE WHEN settled_at IS NOT NULL THEN 'PROCESSED' WHEN processing THEN 'PROCESSING'
               WHEN NOT processing THEN 'RECEIVED' ELSE 'PARKED' END AS state, p.state AS "storedState",
          CASE WHEN reason IS NOT NULL THEN 'refused' WHEN settled_at IS NOT NULL THEN 'applied' END AS outcome,
          reason, detail, ref, content, settled_at AS "settledAt", tries, error,
          batch
        FROM acklast.inboxes i CROSS JOIN acklast.find_markers(i.id, ARRAY[${eventId}::text]) m
        LEFT JOIN LATERAL (
          SELECT holder IS NOT NULL AS processing, tries, error, (SELECT state FROM acklast.stored_pending WHERE position = p.position)
          FROM acklast.pending p
          WHERE m.settled_at IS NULL AND (p.event_id, p.inbox) = (m.event_id, m.inbox)
          UNION ALL SELECT false, tries, error, state FROM acklast.stored_timers t
          WHERE m.settled_at IS NULL AND (t.event_id, t.inbox) = (m.event_id, m.inbox) LIMIT 1
        ) p ON true
        WHERE ${isWanted} ORDER BY i.id`,
  );
  const records = found.map((record) => ({
    ...record,
    detail: JSON.parse(quoteLongIntegers(record.detail ?? 'null')),
    content: isDigest(record.content) ? null : JSON.parse(quoteLongIntegers(record.content)),
  }));
  const parked = await listParked(database, { eventId, inbox, limit: 100 });
  return {
    records,
    parked,
    parkedCount: parked.length > 0 ? (await countParked(database, { eventId, inbox })).total : 0,
    blocking: await rows(database, sql`${BLOCKERS} AND event_id = ${eventId} AND ${isWanted}`),
  };
}

/** A route with neither `to` nor `exchange` leads to the publisher's own destination. */
export interface RouteStatus extends Route {
  readonly messages: number;
  readonly ageSeconds: number;
  /** Why the last try failed, if it did. */
  readonly error: string | null;
  readonly failingSince: string | null;
}

export interface InboxStatus extends StoredCounts {
  readonly inbox: string;
  readonly destination: Destination | null;
  readonly parked: number;
  /** Null unless it is paused. */
  readonly pausedAt: string | null;
  /** It was retired, and no process has run since. */
  readonly isRetired: boolean;
  readonly outboxMessages: number;
  readonly outboxAgeSeconds: number;
  /** Where the unsent messages are bound. The first 100. */
  readonly routes: RouteStatus[];
  readonly blocking: Blocker[];
  /** The live processes. One that reads several sources is listed once for each. */
  readonly workers: LiveProcess[];
  /** The processes that once ran, were not retired, and have no live replacement. */
  readonly absent: Absence[];
  /** When any process was last alive. */
  readonly lastSeenAt: string | null;
  /** The last commit that a process on record made. */
  readonly lastCommitAt: string | null;
  /** Messages settled in the last 10 s, by a worker or by a caller. */
  readonly settledLately: number;
  /** Since when the oldest unsent or stored message has been due. Retired work is left out. */
  readonly dueSince: string | null;
  /** The newest 100. */
  readonly gaps: Gap[];
  /** Whether the server is a standby, or makes this connection's transactions read-only. */
  readonly isReadOnly: boolean;
  /** The time by the database's clock, which all the other times use too. */
  readonly checkedAt: string;
}

/** What is waiting in each inbox, the oldest first. It never counts markers. */
export function inboxStatus(database: Database, name?: string): Promise<InboxStatus[]> {
  return inSnapshot(database, [], (session) => session.rows<InboxStatus>(statusOf(name)));
}

function statusOf(name: string | undefined): Statement {
  return sql`SELECT name AS inbox, destination,
          (SELECT count(*) FROM acklast.rejections WHERE inbox = i.id AND status = 'parked') AS parked,
          paused_at AS "pausedAt", isfinite(retired.at) AS "isRetired", stored.*, outbox.*,
          (SELECT coalesce(json_agg(b), '[]') FROM (${BLOCKERS}) b
           WHERE b.inbox = i.name AND "hasWorker") AS blocking,
          processes.*, ${GAPS} AS gaps, now() AS "checkedAt",
          pg_is_in_recovery() OR current_setting('default_transaction_read_only')::bool AS "isReadOnly",
          (SELECT coalesce(sum(applied + refused + duplicates + parked), 0) FROM acklast.activity
           WHERE second > ${LATELY} AND inbox = i.id) AS "settledLately",
          least(
            (SELECT min(created_at) FROM acklast.outbox WHERE inbox = i.id AND created_at > retired.at),
            (SELECT min(run_at) FROM acklast.pending
             WHERE inbox = i.id AND ${CAN_BE_LEASED} AND run_at > retired.at AND run_at <= now()),
            (SELECT min(run_at) FROM acklast.timers WHERE inbox = i.id AND run_at > retired.at AND run_at <= now())
          ) AS "dueSince"
        FROM acklast.inboxes i, LATERAL (${PROCESSES}) processes, LATERAL (${STORED_COUNTS}) stored, LATERAL (
          SELECT coalesce(CASE WHEN "lastSeenAt" IS NULL THEN retired_at END, '-infinity') AS at
        ) retired, LATERAL (
          SELECT coalesce(sum(messages), 0) AS "outboxMessages",
                 greatest(max("ageSeconds"), 0) AS "outboxAgeSeconds",
                 coalesce(jsonb_agg(coalesce(nullif(route, ''), '{}')::jsonb || to_jsonb(r) - 'route' - 'n' ORDER BY n)
                   FILTER (WHERE n <= 100), '[]') AS routes
          FROM (
            SELECT o.*, error, since AS "failingSince", row_number() OVER (ORDER BY error IS NULL, route) AS n FROM (
              SELECT route, sum(messages) AS messages, extract(epoch FROM now() - min(created_at)) AS "ageSeconds"
              FROM acklast.outbox WHERE inbox = i.id GROUP BY route
            ) o LEFT JOIN (SELECT * FROM acklast.route_faults WHERE inbox = i.id) f USING (route)
          ) r
        ) outbox
        WHERE ${name === undefined ? sql`true` : sql`name = ${name}`} ORDER BY i.id`;
}
