import {
  type Delivery,
  differingFields,
  isDigest,
  type ParkReason,
  quoteLongIntegers,
} from '@acklast/core';
import type { Database } from '../database/port.js';
import { DURABLE, inSnapshot, rows, run } from '../database/session.js';
import { integers, type Statement, sql } from '../database/sql.js';
import { deliveryOf, STORED_DELIVERY, type StoredDelivery } from './envelope.js';
import { countUpTo, orderKeyOf, rowsOfKey } from './key-queues.js';
import { discard } from './parking.js';
import { inboxId } from './registry.js';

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
  /** The new event ID that the requested retry will give it, if any. */
  readonly retryAs: string | null;
  /** The start of a message whose ID could not be read. */
  readonly preview: string | null;
  /** The key whose later messages wait for it. */
  readonly heldKey: string | null;
  /** How many stored messages are queued behind it, up to MAX_COUNTED. */
  readonly behind: number;
}

export interface ParkedMessage extends ParkedSummary {
  readonly delivery: Delivery;
  /**
   * For a conflict whose first version is kept: both versions in canonical form, and the top-level
   * fields that differ.
   */
  readonly conflict?: {
    readonly first: unknown;
    readonly second: unknown;
    readonly fields: string[];
  };
}

export interface ParkedFilter {
  readonly inbox?: string | undefined;
  readonly reason?: ParkReason | undefined;
  /** Null selects the messages whose ID could not be read. */
  readonly eventId?: string | null | undefined;
  /** The key that it holds, as the inbox's `key` returns it or as it is listed. */
  readonly key?: string | undefined;
  /** Only those that hold a key. */
  readonly holding?: boolean | undefined;
  readonly since?: Date | undefined;
  readonly until?: Date | undefined;
}

const PREVIEW_BYTES = 120;
const HOLD = sql`acklast.pending hold WHERE parked = r.fingerprint AND inbox + 0 = r.inbox`;
const BEHIND = rowsOfKey(
  sql`hold.inbox`,
  sql`hold.order_key`,
  sql`position > hold.position AND parked IS NULL`,
);
const SUMMARY = sql`r.id, i.name AS inbox, r.reason, r.event_id AS "eventId", r.detail,
  parked_at AS "parkedAt", coalesce(octet_length(payload), 0) AS bytes,
  retry IS NOT NULL AS "retryRequested", retry ->> 'as' AS "retryAs",
  CASE WHEN r.event_id IS NULL THEN encode(substr(payload, 1, ${PREVIEW_BYTES}), 'hex') END AS preview,
  (SELECT order_key FROM ${HOLD} LIMIT 1) AS "heldKey",
  coalesce((SELECT ${countUpTo(BEHIND)} FROM ${HOLD} LIMIT 1), 0) AS behind`;
const PARKED = sql`acklast.rejections r JOIN acklast.inboxes i ON i.id = r.inbox AND status = 'parked'`;
const ALL = sql`true`;

function readPreview<Row extends ParkedSummary>(row: Row): Row {
  return { ...row, preview: row.preview && Buffer.from(row.preview, 'hex').toString() };
}

function matching({ inbox, reason, eventId, key, holding, since, until }: ParkedFilter): Statement {
  const holdsKey = sql`r.id = ANY (ARRAY(
    SELECT (SELECT id FROM acklast.rejections WHERE inbox = hold.inbox AND fingerprint = hold.parked)
    FROM acklast.pending hold WHERE parked IS NOT NULL AND ${key === undefined ? ALL : sql`order_key = ${orderKeyOf(key)}`}))`;
  const hasId = eventId === null ? sql`r.event_id IS NULL` : sql`r.event_id = ${eventId}`;
  return sql`${inbox === undefined ? ALL : sql`r.inbox = ${inboxId(inbox)}`}
    AND ${reason === undefined ? ALL : sql`r.reason = ${reason}`}
    AND ${eventId === undefined ? ALL : hasId}
    AND ${key === undefined && !holding ? ALL : holdsKey}
    AND ${since ? sql`parked_at >= ${since.toISOString()}` : ALL}
    AND ${until ? sql`parked_at < ${until.toISOString()}` : ALL}`;
}

/**
 * Runs a query with sorting discouraged. Until the table's statistics catch up with a flood of
 * rows, the planner would sort them all for each page.
 */
export function inIdOrder<Row>(database: Database, query: Statement): Promise<Row[]> {
  return inSnapshot(database, ['enable_sort'], (session) => session.rows<Row>(query));
}

export interface ParkedPage extends ParkedFilter {
  /** Only these. */
  readonly ids?: readonly number[] | undefined;
  /** The last ID of the previous page. */
  readonly after?: number | undefined;
  readonly newestFirst?: boolean | undefined;
  readonly limit: number;
}

/** A page of parked messages, oldest first unless `newestFirst` is set. */
export async function listParked(database: Database, page: ParkedPage): Promise<ParkedSummary[]> {
  const { ids, after, newestFirst, limit } = page;
  const isLater = newestFirst ? sql`r.id < ${after}` : sql`r.id > ${after}`;
  const query = sql`SELECT ${SUMMARY} FROM ${PARKED}
    WHERE ${matching(page)} AND ${after === undefined ? ALL : isLater}
      AND ${ids ? sql`r.id = ANY (${integers(ids)})` : ALL}
    ORDER BY r.id ${newestFirst ? sql`DESC` : sql`ASC`} LIMIT ${limit}`;
  const read = typeof page.eventId === 'string' ? rows : inIdOrder;
  return (await read<ParkedSummary>(database, query)).map(readPreview);
}

/** The IDs of the oldest `limit` messages that match. */
export async function parkedIds(
  database: Database,
  filter: ParkedFilter,
  limit: number,
): Promise<number[]> {
  const query = sql`SELECT ARRAY(
    SELECT id FROM acklast.rejections r WHERE status = 'parked' AND ${matching(filter)} ORDER BY id LIMIT ${limit}
  ) AS ids`;
  return (await inIdOrder<{ ids: number[] }>(database, query))[0]?.ids ?? [];
}

/** How many match, and how many of those have the ID `from` or a later one. */
export async function countParked(
  database: Database,
  filter: ParkedFilter,
  from?: number,
): Promise<{ total: number; newer: number }> {
  const [counts] = await rows<{ total: number; newer: number }>(
    database,
    sql`SELECT count(*) AS total, count(*) FILTER (WHERE r.id >= ${from ?? null}) AS newer
        FROM acklast.rejections r WHERE status = 'parked' AND ${matching(filter)}`,
  );
  return counts ?? { total: 0, newer: 0 };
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
  const { payload, envelope, first, second, ...summary } = readPreview(row);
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
