import {
  type Delivery,
  differingFields,
  isDigest,
  type ParkReason,
  quoteLongIntegers,
} from '@acklast/core';
import type { Database } from '../database/port.js';
import { DURABLE, rows, run, transaction } from '../database/session.js';
import { sql } from '../database/sql.js';
import { deliveryOf, STORED_DELIVERY, type StoredDelivery } from './envelope.js';
import { discard } from './parking.js';

export interface ParkedSummary {
  readonly id: number;
  readonly inbox: string;
  readonly reason: ParkReason;
  readonly eventId: string | null;
  readonly detail: string;
  readonly parkedAt: string;
  readonly bytes: number;
  /** An operator has asked for a retry, and the inbox's process has not got to it yet. */
  readonly retryRequested: boolean;
}

export interface ParkedMessage extends ParkedSummary {
  readonly delivery: Delivery;
  /** For a conflict, unless only the first one's digest is kept: both versions in canonical form, and the top-level fields that differ. */
  readonly conflict?: {
    readonly first: unknown;
    readonly second: unknown;
    readonly fields: string[];
  };
}

export interface ParkedFilter {
  readonly inbox?: string | undefined;
  readonly reason?: ParkReason | undefined;
  readonly eventId?: string | undefined;
  readonly since?: Date | undefined;
  readonly until?: Date | undefined;
}

const SUMMARY = sql`r.id, i.name AS inbox, r.reason, r.event_id AS "eventId", r.detail,
  parked_at AS "parkedAt", coalesce(octet_length(payload), 0) AS bytes,
  retry IS NOT NULL AS "retryRequested"`;
const PARKED = sql`acklast.rejections r JOIN acklast.inboxes i ON i.id = r.inbox AND status = 'parked'`;

/** A page of parked messages, oldest first. `after` is the last ID of the previous page. */
export function listParked(
  database: Database,
  options: ParkedFilter & { readonly after?: number | undefined; readonly limit: number },
): Promise<ParkedSummary[]> {
  const { inbox, reason, eventId, since, until, after = 0, limit } = options;
  const all = sql`true`;
  const query = sql`SELECT ${SUMMARY} FROM ${PARKED}
        WHERE r.id > ${after}
          AND ${inbox === undefined ? all : sql`i.name = ${inbox}`}
          AND ${reason === undefined ? all : sql`r.reason = ${reason}`}
          AND ${eventId === undefined ? all : sql`r.event_id = ${eventId}`}
          AND ${since ? sql`parked_at >= ${since.toISOString()}` : all}
          AND ${until ? sql`parked_at < ${until.toISOString()}` : all}
        ORDER BY r.id LIMIT ${limit}`;
  if (eventId !== undefined) return rows(database, query);
  // Until the table's statistics catch up with a flood, the planner would sort all of it for each page.
  return transaction(database, { snapshot: true }, async (session) => {
    await session.run(sql`SET LOCAL enable_sort = off`);
    return session.rows(query);
  });
}

export async function showParked(
  database: Database,
  id: number,
): Promise<ParkedMessage | undefined> {
  type Row = ParkedSummary & StoredDelivery & { first: string | null; second: string | null };
  const [row] = await rows<Row>(
    database,
    sql`SELECT ${SUMMARY}, ${STORED_DELIVERY}, r.content AS second,
          (SELECT content FROM acklast.find_markers(r.inbox, ARRAY[r.event_id]) WHERE r.reason = 'conflict') AS first
        FROM ${PARKED} WHERE r.id = ${id}`,
  );
  if (!row) return undefined;
  const { payload, envelope, first, second, ...summary } = row;
  const message = { ...summary, delivery: deliveryOf(row) };
  if (first === null || second === null || isDigest(first)) return message;
  const fields = differingFields(first, second);
  const read = (content: string): unknown => JSON.parse(quoteLongIntegers(content));
  return { ...message, conflict: { first: read(first), second: read(second), fields } };
}

/** Erases the messages, and returns how many were parked. A replay does not park them again. */
export function discardParked(database: Database, ids: readonly number[]): Promise<number> {
  return run(database, sql`${discard(ids)} RETURNING ${DURABLE}`);
}
