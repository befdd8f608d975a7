import {
  type EventStory,
  eventsWithRef,
  type HoldLife,
  hasLedger,
  listStock,
  type Referring,
  refuseEvent,
  type StockRow,
  showEvent,
  showHold,
} from '@acklast/ledger/runtime';
import {
  type Database,
  type ParkedSummary,
  parkedIds,
  unreadableWith,
  wasDiscarded,
} from '@acklast/postgres';
import { HttpError } from '../http-error.js';
import type { Input } from '../input.js';
import { type Context, PAGE_ROWS } from './context.js';

export function event({ database }: Context, input: Input): Promise<EventStory> {
  return showEvent(database, input.name('id'));
}

export async function hold({ database }: Context, input: Input): Promise<HoldLife> {
  const found = (await hasLedger(database)) && (await showHold(database, input.name('id')));
  if (!found) throw new HttpError(404, 'no hold is on record under this ID');
  return found;
}

/** What has exactly this name. */
interface Named {
  readonly name: string;
  readonly event: EventStory | null;
  /** Left out if it is the event's own. */
  readonly hold: HoldLife | null;
  readonly referring: Referring[];
  readonly hasMoreReferring: boolean;
  readonly stock: StockRow[];
}

/** What the parked messages say of a name that nothing has. */
export interface Traces {
  readonly wasDiscarded: boolean;
  /** How many have no ID that can be read, up to a limit. */
  readonly unreadable: number;
  readonly isCut: boolean;
  /** Those of them that have the name in their bytes. */
  readonly containing: ParkedSummary[];
}

export interface Found extends Named {
  readonly traces: Traces | null;
}

const MAX_REFERRING = 100;
const MAX_UNREADABLE = 1000;

/** Spaces at the ends are taken for a slip, unless something has the name with them. */
export async function search({ database }: Context, input: Input): Promise<Found> {
  const name = input.trimmed('text') ?? input.name('text');
  const exact = input.name('text');
  let found = await named(database, exact);
  if (isEmpty(found) && name !== exact) found = await named(database, name);
  return { ...found, traces: isEmpty(found) ? await tracesOf(database, name) : null };
}

async function tracesOf(database: Database, name: string): Promise<Traces> {
  const { length } = await parkedIds(database, { eventId: null }, MAX_UNREADABLE + 1);
  return {
    wasDiscarded: await wasDiscarded(database, name),
    unreadable: Math.min(length, MAX_UNREADABLE),
    isCut: length > MAX_UNREADABLE,
    containing: length > 0 ? await unreadableWith(database, name, PAGE_ROWS) : [],
  };
}

async function named(database: Database, name: string): Promise<Named> {
  const story = await showEvent(database, name);
  const isKnown = story.records.length + story.parked.length + story.blocking.length > 0;
  const event = isKnown ? story : null;
  if (!(await hasLedger(database))) {
    return { name, event, hold: null, referring: [], hasMoreReferring: false, stock: [] };
  }
  const referring = await eventsWithRef(database, name, MAX_REFERRING + 1);
  return {
    name,
    event,
    hold: story.hold?.holdId === name ? null : ((await showHold(database, name)) ?? null),
    referring: referring.slice(0, MAX_REFERRING),
    hasMoreReferring: referring.length > MAX_REFERRING,
    stock: await listStock(database, { sku: name, limit: PAGE_ROWS }),
  };
}

function isEmpty({ event, hold, referring, stock }: Named): boolean {
  return !event && !hold && referring.length + stock.length === 0;
}

export async function refuse(
  { database }: Context,
  input: Input,
): Promise<{ status: Awaited<ReturnType<typeof refuseEvent>> }> {
  return { status: await refuseEvent(database, input.name('id')) };
}
