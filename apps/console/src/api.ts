import { isUtf8 } from 'node:buffer';
import { PARK_REASONS } from '@acklast/core';
import type { RetryResult } from '@acklast/inbox/runtime';
import {
  type HistoryRow,
  hasLedger,
  type LedgerRecord,
  listStock,
  type OpenHold,
  refuseEvent,
  retryParked,
  STOCK,
  type StockRow,
  showEvent,
  statusOfAll,
  stockHistory,
  streamHolds,
} from '@acklast/ledger/runtime';
import {
  type ActivityPoint,
  type Database as AnyDatabase,
  activity,
  discardParked,
  type EventLookup,
  type InboxStatus,
  listParked,
  type ParkedMessage,
  type ParkedSummary,
  showParked,
} from '@acklast/postgres';
import { HttpError } from './http-error.js';
import type { Input } from './input.js';

export type Database = AnyDatabase & { readonly description: string };

const LIST_ROWS = 10;
const HISTORY_ROWS = 10;
const HOLD_ROWS = 20;
const PAYLOAD_BYTES = 64 * 1024;

export interface Page<Row> {
  readonly rows: Row[];
  /** Arguments that ask for the next page, if there is one. */
  readonly next: Record<string, string> | undefined;
}

/** Cuts a page from a read of one row more. */
function pageOf<Row>(found: Row[], after: (last: Row) => Record<string, string>): Page<Row> {
  const rows = found.slice(0, LIST_ROWS);
  return { rows, next: found.length > LIST_ROWS ? after(rows.at(-1) as Row) : undefined };
}

export interface Overview {
  readonly ledger: string;
  readonly inboxes: InboxStatus[];
  readonly activity: ActivityPoint[];
}

async function overview(database: Database, input: Input): Promise<Overview> {
  const range = {
    inbox: input.optionalName('inbox') ?? STOCK,
    seconds: input.integer('seconds', 60),
  };
  return {
    ledger: database.description,
    inboxes: await statusOfAll(database),
    activity: await activity(database, range),
  };
}

async function stock(database: Database, input: Input): Promise<Page<StockRow>> {
  if (!(await hasLedger(database))) return { rows: [], next: undefined };
  const sku = input.optionalName('afterSku');
  const rows = await listStock(database, {
    prefix: input.optionalName('prefix'),
    after: sku === undefined ? undefined : { sku, location: input.name('afterLocation') },
    limit: LIST_ROWS + 1,
  });
  return pageOf(rows, (last) => ({ afterSku: last.sku, afterLocation: last.location }));
}

export interface Balance extends StockRow {
  /** The oldest open holds on the SKU, with only its lines. */
  readonly holds: OpenHold[];
  readonly moreHolds: boolean;
}

async function balance(database: Database, input: Input): Promise<Balance> {
  const sku = input.name('sku');
  const [row] = await listStock(database, {
    sku,
    location: input.name('location'),
    limit: 1,
  });
  if (!row) throw new HttpError(404, 'there is no such stock row');
  const holds: OpenHold[] = [];
  await streamHolds(database, { sku, limit: HOLD_ROWS + 1 }, (page) => {
    for (const hold of page) {
      holds.push({ ...hold, lines: hold.lines.filter((line) => line.sku === sku) });
    }
  });
  return { ...row, holds: holds.slice(0, HOLD_ROWS), moreHolds: holds.length > HOLD_ROWS };
}

async function history(database: Database, input: Input): Promise<Page<HistoryRow>> {
  const { movements, next } = await stockHistory(database, {
    sku: input.name('sku'),
    location: input.name('location'),
    cursor: input.optionalName('cursor'),
    limit: HISTORY_ROWS,
  });
  return { rows: movements, next: next === undefined ? undefined : { cursor: next } };
}

function event(database: Database, input: Input): Promise<EventLookup<LedgerRecord>> {
  return showEvent(database, input.name('id'));
}

async function parked(database: Database, input: Input): Promise<Page<ParkedSummary>> {
  const rows = await listParked(database, {
    inbox: input.optionalName('inbox'),
    reason: input.choice('reason', PARK_REASONS),
    after: input.integer('after', 0),
    limit: LIST_ROWS + 1,
  });
  return pageOf(rows, (last) => ({ after: String(last.id) }));
}

export interface MessageView extends Omit<ParkedMessage, 'delivery'> {
  readonly key: string | null;
  /** Its start as text, or in hex if it is not UTF-8. */
  readonly payload: string;
  readonly isText: boolean;
  readonly isCut: boolean;
}

async function message(database: Database, input: Input): Promise<MessageView> {
  const found = await showParked(database, input.integer('id'));
  if (!found) throw new HttpError(404, 'this message is not parked, or no longer');
  const { delivery, ...summary } = found;
  const bytes = Buffer.from(delivery.payload ?? []);
  const isText = isUtf8(bytes);
  const payload = bytes.toString(isText ? 'utf8' : 'hex', 0, PAYLOAD_BYTES);
  const isCut = bytes.length > PAYLOAD_BYTES;
  return { ...summary, key: delivery.key ?? null, payload, isText, isCut };
}

async function retry(database: Database, input: Input): Promise<RetryResult> {
  const options = { as: input.optionalName('as'), ignoreKey: input.flag('ignoreKey') };
  const [result] = await retryParked(database, [input.integer('id')], options);
  return result as RetryResult;
}

async function discard(database: Database, input: Input): Promise<{ discarded: boolean }> {
  return { discarded: (await discardParked(database, [input.integer('id')])) > 0 };
}

function refuse(database: Database, input: Input): ReturnType<typeof refuseEvent> {
  return refuseEvent(database, input.name('id'));
}

/** The calls under `/api/`, by method. A GET never changes anything. */
export const API = {
  GET: { overview, stock, balance, history, event, parked, message },
  POST: { retry, discard, refuse },
};
