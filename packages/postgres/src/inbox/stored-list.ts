// Lists stored messages for an operator. Nothing here reads all of a large table.
import { type Delivery, nameFlaw, SettingsError } from '@acklast/core';
import type { Database } from '../database/port.js';
import { inSnapshot } from '../database/session.js';
import { type Statement, sql } from '../database/sql.js';
import { deliveryOf, STORED_DELIVERY, type StoredDelivery } from './envelope.js';
import { countUpTo, MAX_COUNTED, orderKeyOf, rowsOfKey } from './key-queues.js';

export const STORED_STATES = ['scheduled', 'due', 'running', 'failing', 'queued'] as const;
export type StoredState = (typeof STORED_STATES)[number];

export interface StoredRef {
  readonly inbox: string;
  /** The message's own ID or, if that could not be read, a name that begins with `unread-`. */
  readonly id: string;
}

export interface StoredSummary extends StoredRef {
  readonly key: string | null;
  readonly state: StoredState;
  /** Null while it is running or queued. */
  readonly nextTryAt: string | null;
  /** Failed tries. */
  readonly tries: number;
  /** The last try's error, or the reason that its handler gave for a later try. */
  readonly error: string | null;
  readonly failingSince: string | null;
  readonly storedAt: string;
  readonly bytes: number;
  /** `decode` or the schema fails on it, so its broker still has it and its whole source waits. */
  readonly isUnread: boolean;
}

export interface StoredFilter {
  readonly inbox?: string | undefined;
  readonly id?: string | undefined;
  /** As the inbox's `key` returns it, or as it is listed. */
  readonly key?: string | undefined;
  /** Only those whose last try failed, which includes any that is running again. */
  readonly failing?: boolean | undefined;
}

export interface StoredPage extends StoredFilter {
  /** The `cursor` of the previous page's last message. */
  readonly after?: string | undefined;
  readonly limit: number;
}

export type ListedStored = StoredSummary & { readonly cursor: string };

/**
 * The views in the order in which they are listed. `order` is a unique sort key, and `types` are
 * the types of its columns.
 */
const PARTS = [
  { view: sql`acklast.stored_unread`, order: sql`event_id, inbox`, types: [sql`text`, sql`int2`] },
  { view: sql`acklast.stored_pending`, order: sql`position`, types: [sql`int8`] },
  {
    view: sql`acklast.stored_timers`,
    order: sql`run_at, stored_at, event_id, inbox`,
    types: [sql`timestamptz`, sql`timestamptz`, sql`text`, sql`int2`],
  },
] as const;
type Part = (typeof PARTS)[number];
const [UNREAD, PENDING, TIMERS] = PARTS;
const ALL = sql`true`;

function summaryOf(part: Part): Statement {
  return sql`(SELECT name FROM acklast.inboxes WHERE id = s.inbox) AS inbox, event_id AS id, order_key AS key, state,
    CASE WHEN state NOT IN ('queued', 'running') THEN run_at END AS "nextTryAt", tries, error,
    failing_since AS "failingSince", stored_at AS "storedAt", coalesce(octet_length(payload), 0) AS bytes,
    ${part === UNREAD ? ALL : sql`false`} AS "isUnread"`;
}

function inboxesOf({ inbox }: StoredFilter): Statement {
  return sql`SELECT id FROM acklast.inboxes WHERE ${inbox === undefined ? ALL : sql`name = ${inbox}`}`;
}

function matching({ id, key, failing }: StoredFilter): Statement {
  return sql`${id === undefined ? ALL : sql`event_id = ${nameFlaw(id) ? null : id}`}
    AND ${key === undefined ? ALL : sql`order_key = ${orderKeyOf(key)}`}
    AND ${failing ? sql`failing_since IS NOT NULL` : ALL}`;
}

/** Until a table's statistics catch up with a flood, the planner would read all of it. */
const SCANS = ['enable_seqscan', 'enable_bitmapscan'];

/** The rows of one part, as `s`. `isLater` says where the page begins. */
function pageOf(part: Part, page: StoredPage, isLater = ALL): Statement {
  const first = (ofInbox: Statement): Statement => sql`
    SELECT * FROM ${part.view} WHERE ${ofInbox} AND ${matching(page)} AND ${isLater}
    ORDER BY ${part.order} LIMIT ${page.limit}`;
  // `pending` is indexed across all inboxes, but timers by inbox, so those are read inbox by inbox.
  if (part !== TIMERS || page.id !== undefined || page.key !== undefined)
    return sql`(${first(sql`inbox = ANY (ARRAY(${inboxesOf(page)}))`)}) s`;
  return sql`(SELECT t.* FROM (${inboxesOf(page)}) i, LATERAL (${first(sql`inbox = i.id`)}) t
    ORDER BY ${part.order} LIMIT ${page.limit}) s`;
}

function readCursor(cursor: string): [index: number, isLater: Statement] {
  try {
    const [index, ...values] = JSON.parse(cursor);
    const { order, types } = PARTS[index] as Part;
    const last = types.map((type, at) => sql`${String(values[at])}::${type}`);
    return [index, sql`(${order}) > (${last.reduce((all, each) => sql`${all}, ${each}`)})`];
  } catch {
    throw new SettingsError('that is not the cursor of a stored message');
  }
}

/** Lists unreadable messages first, then the queues, oldest first, then timers, soonest first. */
export async function listStored(database: Database, page: StoredPage): Promise<ListedStored[]> {
  const [start, isLater] = page.after === undefined ? [0, ALL] : readCursor(page.after);
  return inSnapshot(database, SCANS, async (session) => {
    let found: ListedStored[] = [];
    for (const [index, part] of PARTS.entries()) {
      const limit = page.limit - found.length;
      if (index < start || limit === 0) continue;
      const more = await session.rows<ListedStored>(sql`
        SELECT ${summaryOf(part)}, json_build_array(${index}::int, ${part.order})::text AS cursor
        FROM ${pageOf(part, { ...page, limit }, index === start ? isLater : ALL)}`);
      found = found.concat(more);
    }
    return found;
  });
}

/** Counting stops at MAX_COUNTED, and `isCapped` then says that there may be more. */
export async function countStored(
  database: Database,
  filter: StoredFilter,
): Promise<{ total: number; isCapped: boolean }> {
  const [unread, pending, timers] = PARTS.map(({ view }) =>
    countUpTo(sql`${view} WHERE inbox = ANY (ARRAY(${inboxesOf(filter)})) AND ${matching(filter)}`),
  );
  const total = await inSnapshot(database, SCANS, (session) =>
    session.json<number>(sql`SELECT (${unread} + ${pending} + ${timers})::text AS json`),
  );
  return { total: Math.min(total, MAX_COUNTED), isCapped: total >= MAX_COUNTED };
}

/** A message in a key's queue. */
export interface InQueue {
  /** Null for a parked message whose ID could not be read. */
  readonly id: string | null;
  readonly state: StoredState | 'parked';
  /** Its number among the parked messages. */
  readonly parkedId: number | null;
  readonly error: string | null;
}

export interface StoredMessage extends StoredSummary {
  readonly delivery: Delivery;
  /** The first message of its key, if it is queued. */
  readonly waitsFor: InQueue | null;
  /** The first 20 of those that are queued behind it. */
  readonly behind: InQueue[];
  /** Up to MAX_COUNTED. */
  readonly behindCount: number;
}

/** The InQueue of the row `q` of `pending`, as JSON. */
const IN_QUEUE = sql`(
  SELECT json_build_object('id', event_id, 'state', state, 'parkedId', NULL, 'error', error)
  FROM acklast.stored_pending WHERE position = q.position
  UNION ALL SELECT json_build_object('id', event_id, 'state', 'parked', 'parkedId', id, 'error', detail)
  FROM acklast.rejections WHERE inbox = q.inbox AND fingerprint = q.parked LIMIT 1)`;

export function showStored(database: Database, ref: StoredRef): Promise<StoredMessage | undefined> {
  const queue = rowsOfKey(sql`s.inbox`, sql`s.order_key`);
  const later = rowsOfKey(sql`s.inbox`, sql`s.order_key`, sql`position > s.position`);
  return inSnapshot(database, SCANS, async (session) => {
    for (const part of [PENDING, TIMERS, UNREAD]) {
      const [row] = await session.rows<Omit<StoredMessage, 'delivery'> & StoredDelivery>(sql`
        SELECT ${summaryOf(part)}, ${STORED_DELIVERY},
          (SELECT ${IN_QUEUE} FROM (SELECT * FROM ${queue} LIMIT 1) q WHERE s.state = 'queued') AS "waitsFor",
          ARRAY(SELECT ${IN_QUEUE} FROM (SELECT * FROM ${later} LIMIT 20) q) AS behind,
          ${countUpTo(later)} AS "behindCount"
        FROM ${pageOf(part, { inbox: ref.inbox, id: ref.id, limit: 1 })}`);
      if (!row) continue;
      const { payload, envelope, ...message } = row;
      return { ...message, delivery: deliveryOf(row) };
    }
    return undefined;
  });
}
