import type { MovementKind } from '@acklast/core/stock';
import {
  type Database,
  type EventLookup,
  type EventRecord,
  type InboxStatus,
  inboxStatus,
  lookUpEvent,
  rows,
  sql,
} from '@acklast/postgres';
import { type JournalEntry, PAGES_PER_BATCH } from './journal.js';
import { STOCK } from './schema.js';
export interface EventMovement {
  readonly sku: string;
  readonly location: string;
  readonly kind: MovementKind;
  readonly onHandChange: number;
  readonly heldChange: number;
  readonly ref: string | null;
  readonly note: string | null;
}

export interface LedgerRecord extends Omit<EventRecord, 'batch'> {
  readonly movements: EventMovement[];
}

/** Everything on record under an event ID, in any inbox. Only the ledger's record has movements. */
export async function showEvent(
  database: Database,
  eventId: string,
): Promise<EventLookup<LedgerRecord>> {
  const lookup = await lookUpEvent(database, eventId);
  const records: LedgerRecord[] = [];
  for (const { batch, ...record } of lookup.records) {
    if (record.inbox !== STOCK) records.push({ ...record, movements: [] });
    else {
      const movements = batch === null ? [] : await movementsOf(database, eventId, batch);
      records.unshift({ ...record, movements });
    }
  }
  return { ...lookup, records };
}

async function movementsOf(
  database: Database,
  eventId: string,
  batch: number,
): Promise<EventMovement[]> {
  const pages = await rows<{ entries: JournalEntry[] }>(
    database,
    sql`SELECT entries::json FROM acklast.journal
        WHERE id >= ${batch * PAGES_PER_BATCH} AND id < ${(batch + 1) * PAGES_PER_BATCH}
          AND strpos(entries, ${`[${JSON.stringify(eventId)},`}) > 0 ORDER BY id`,
  );
  return pages
    .flatMap(({ entries }) => entries)
    .flatMap(([sku, location, , , , , movements]) =>
      movements
        .filter(([id]) => id === eventId)
        .map(([, kind, onHandChange, heldChange, ref = null, note = null]) => ({
          sku,
          location,
          kind,
          onHandChange,
          heldChange,
          ref,
          note,
        })),
    );
}

/** What is waiting in each inbox, the ledger's first if there is one. */
export async function statusOfAll(database: Database): Promise<InboxStatus[]> {
  const all = await inboxStatus(database);
  return all.sort((a, b) => Number(b.inbox === STOCK) - Number(a.inbox === STOCK));
}

/** A database that only the library uses has none. */
export async function hasLedger(database: Database): Promise<boolean> {
  return (await rows(database, sql`SELECT FROM acklast.inboxes WHERE name = ${STOCK}`)).length > 0;
}
