import { DEFAULT_LOCATION, type LineInput, type MovementKind } from '@acklast/core/stock';
import {
  type Database,
  LONG_TIMEOUT_MS,
  rows,
  type Statement,
  sql,
  transaction,
} from '@acklast/postgres';
import type { JournalEntry } from './journal.js';

export interface StockRow {
  readonly sku: string;
  readonly location: string;
  readonly onHand: number;
  readonly held: number;
  readonly available: number;
  readonly version: number;
}

export interface StockFilter {
  readonly sku?: string | undefined;
  /** The start of a SKU, case included. */
  readonly prefix?: string | undefined;
  readonly location?: string | undefined;
  /** The last row of the previous page. */
  readonly after?: Pick<StockRow, 'sku' | 'location'> | undefined;
  readonly limit: number;
}

const ALL = sql`true`;

/** A page of stock rows, in key order. */
export function listStock(database: Database, filter: StockFilter): Promise<StockRow[]> {
  const { sku, prefix, location, after, limit } = filter;
  return rows(
    database,
    sql`SELECT sku, location, on_hand AS "onHand", held, available, version FROM acklast.stock
        WHERE ${sku === undefined ? ALL : sql`sku = ${sku}`}
          AND ${prefix ? sql`sku LIKE ${`${prefix.replace(/[\\%_]/g, '\\$&')}%`}` : ALL}
          AND ${location === undefined ? ALL : sql`location = ${location}`}
          AND ${after ? sql`(sku, location) > (${after.sku}, ${after.location})` : ALL}
        ORDER BY sku, location LIMIT ${limit}`,
  );
}

export interface HistoryRow {
  readonly version: number;
  readonly at: string;
  readonly eventId: string;
  readonly kind: MovementKind;
  readonly onHandChange: number;
  readonly heldChange: number;
  /** The balance after this movement. */
  readonly onHand: number;
  readonly held: number;
}

export interface HistoryOptions {
  readonly sku: string;
  readonly location?: string | undefined;
  /** The previous page's `next`. */
  readonly cursor?: string | undefined;
  readonly limit: number;
}

/** A page of a stock row's movements, newest first. It reads only the journal pages that it shows. */
export async function stockHistory(
  database: Database,
  { sku, location = DEFAULT_LOCATION, cursor, limit }: HistoryOptions,
): Promise<{ movements: HistoryRow[]; next: string | undefined }> {
  const position = /^(\d{1,16})\.(\d{1,16})$/.exec(cursor ?? '');
  if (cursor !== undefined && !position) throw new RangeError('that is not a history cursor');
  const start = position
    ? sql`SELECT ${position[1]}::int8 AS page, ${position[2]}::int8 AS version`
    : sql`SELECT page, version FROM acklast.balances WHERE (sku, location) = (${sku}, ${location})`;
  const entryOf = (page: Statement): Statement => sql`LATERAL (
    SELECT id, written_at, value AS entry FROM acklast.journal, jsonb_array_elements(entries::jsonb)
    WHERE id = ${page} AND value ->> 0 = ${sku} AND value ->> 1 = ${location} LIMIT 1) page`;
  const chain = await rows<{ id: number; at: string; entry: JournalEntry; newest: number }>(
    database,
    sql`WITH RECURSIVE chain AS (
          SELECT page.*, version FROM (${start}) start, ${entryOf(sql`start.page`)}
          UNION ALL
          SELECT page.*, version FROM chain, ${entryOf(sql`(chain.entry ->> 2)::int8`)}
          WHERE (chain.entry ->> 5)::int8 > version - ${limit}
        )
        SELECT id, written_at AS at, entry, version AS newest FROM chain`,
  );

  const movements: HistoryRow[] = [];
  for (const { id, at, entry, newest } of chain) {
    let [, , , onHand, held, version] = entry;
    for (const [eventId, kind, onHandChange, heldChange] of entry[6].toReversed()) {
      if (movements.length === limit) return { movements, next: `${id}.${version}` };
      if (version <= newest) {
        movements.push({ version, at, eventId, kind, onHandChange, heldChange, onHand, held });
      }
      onHand -= onHandChange;
      held -= heldChange;
      version--;
    }
  }
  return { movements, next: undefined };
}

export interface OpenHold {
  readonly holdId: string;
  readonly eventId: string;
  readonly placedAt: string;
  readonly deadline: string | null;
  /** What is still held. A line at the default location has none. */
  readonly lines: LineInput[];
}

/** Streams the holds that are open and not past their deadline, oldest first, from one snapshot. */
export function streamHolds(
  database: Database,
  { sku, limit }: { readonly sku?: string | undefined; readonly limit?: number | undefined },
  onPage: (holds: OpenHold[]) => void | Promise<void>,
): Promise<void> {
  // Quotes inside a name are escaped, so this text only occurs where that SKU's line starts.
  const hasSku = sql`strpos(lines, ${`{"sku":${JSON.stringify(sku)},`}) > 0`;
  const query = sql`
    SELECT hold_id AS "holdId", event_id AS "eventId", placed_at AS "placedAt", deadline, lines::json
    FROM acklast.holds
    WHERE state = 'open' AND (deadline IS NULL OR deadline > now()) AND ${sku === undefined ? ALL : hasSku}
    ORDER BY placed_at, hold_id LIMIT ${limit ?? null}`;
  return transaction(database, { snapshot: true, timeoutMs: LONG_TIMEOUT_MS }, async (session) => {
    for await (const page of session.pages<OpenHold>(query, 1000)) await onPage(page);
  });
}
