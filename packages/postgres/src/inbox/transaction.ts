// The SQL that carries the guarantee: a transaction looks its IDs up, and inserts a marker for each
// new one beside the handler's work. If two transactions have the same ID, the markers' primary key
// lets only one of them commit.
import {
  type Applied,
  BatchError,
  type BatchResult,
  type Blocked,
  type Entry,
  type Handled,
  type InboxTransaction,
  isSame,
  type Marker,
  type Message,
  type Parked,
  PausedError,
  type Refused,
  type Retry,
  SettingsError,
  StaleReadError,
} from '@acklast/core';
import { systemClock } from '../clock.js';
import { TextPool } from '../database/binary-array.js';
import { keyOrder } from '../database/key-order.js';
import { DURABLE, type Session } from '../database/session.js';
import { type Statement, sql, texts } from '../database/sql.js';
import { called, together, type Write } from '../database/writes.js';
import { addToActivity } from './activity.js';
import { blockerOf } from './blocking.js';
import { recogniseDigests } from './digest.js';
import { OutboxBuffer } from './outbox-buffer.js';
import { lockRetries, moveCopiesUp, type Places, park, placesOf, unpark } from './parking.js';
import { queuedAmong, type Standing, standingOf, waitForCancels, writePending } from './pending.js';

export interface Opening extends Pick<InboxTransaction, 'known' | 'gone' | 'queued'> {
  readonly session: Session;
  readonly inbox: number;
  readonly batch: number;
  readonly hasDestination: boolean;
  /** Whether the messages' IDs were not looked up, in the hope that all are new. */
  readonly guessed: boolean;
}

const MAX_KNOWN_BYTES = 16 * 1024 * 1024;

type KnownRow = [id: string, content: string, processed: boolean, string | null, string | null];

/**
 * Makes a caller's second try, in another process, wait for its first rather than run beside it.
 */
export function lockCallersIds(session: Session, name: string, entries: readonly Entry[]): void {
  const ids: string[] = [];
  for (const entry of entries) if (entry.kind === 'message' && entry.caller) ids.push(entry.id);
  if (ids.length === 0) return;
  session.defer(
    sql`SELECT pg_advisory_xact_lock(hashtextextended(id, hashtext('acklast.' || ${name}))) FROM unnest(${texts(ids.sort())}) id`,
  );
}

interface OpenOptions extends Pick<Opening, 'guessed'> {
  /** Select-list items that change settings until the transaction ends. */
  readonly settings: Statement;
  /** For an operator's own work, which handles no message. */
  readonly ignoresPause?: boolean;
}

/** Reads the flag first, so that once a pause commits nothing takes the lock that it waits for. */
const IS_PAUSED = sql`CASE WHEN paused_at IS NULL THEN NOT acklast.enter_inbox(id) ELSE true END`;

/** Runs a transaction's first reads. Rejects with a PausedError while the inbox is paused. */
export async function open(
  session: Session,
  name: string,
  entries: readonly Entry[],
  { settings, guessed, ignoresPause }: OpenOptions,
): Promise<Opening> {
  await waitForCancels(session, entries);
  const gone = await lockRetries(session, entries);
  const ids: string[] = [];
  for (const entry of entries) {
    // An entry to be parked gets no marker that could collide, so it is always looked up. A leased
    // message has its marker already.
    const wanted = entry.kind === 'parked' || !(guessed || entry.lease);
    if (wanted && entry.id !== undefined) ids.push(entry.id);
  }
  const lookup = ids.length
    ? sql`(SELECT CASE
             WHEN count(*) > 1 AND sum(octet_length(content) + coalesce(octet_length(detail), 0))
               > ${MAX_KNOWN_BYTES} THEN 'false'
             ELSE json_agg(json_build_array(event_id, content, settled_at IS NOT NULL, reason, detail)) END
           FROM acklast.find_markers(i.id, ${texts(ids)}))`
    : sql`NULL`;
  const row = await session.json<
    [number, number, boolean, KnownRow[] | null | false, Standing] | false | null
  >(
    sql`
    SELECT ${DURABLE}, ${settings},
           CASE WHEN ${ignoresPause ? sql`false` : IS_PAUSED} THEN 'false'
             ELSE json_build_array(id, nextval('acklast.batches'), destination IS NOT NULL, ${lookup},
               ${standingOf(entries)})::text END AS json
    FROM acklast.inboxes i WHERE name = ${name}`,
    { prepare: true },
  );
  if (row === false) throw new PausedError(name);
  if (!row) throw new SettingsError(`the database no longer has the inbox ${name}; start again`);
  const [inbox, batch, hasDestination, found, standing] = row;
  if (found === false) throw new BatchError('its IDs have too much on record', { costsTry: false });
  const known = new Map<string, Marker>();
  for (const [id, content, processed, reason, detail] of found ?? []) {
    const outcome = !processed ? 'pending' : reason === null ? 'applied' : 'refused';
    known.set(id, { content, outcome, reason, detail });
  }
  recogniseDigests(known, entries);
  const queued = queuedAmong(entries, standing, gone);
  return { session, inbox, batch, hasDestination, known, gone, queued, guessed };
}

/** From this many markers on, they are sent first, while the other writes are being built. */
const APART_FROM = 1000;
/** The driver copies a statement twice, and small copies are freed sooner. */
const MARKERS_AT_ONCE = 10_000;

interface Markers {
  readonly count: number;
  /** Inserts up to MARKERS_AT_ONCE markers, beginning at `start`. */
  insert(start: number): Write;
}

/** The markers of new IDs, in key order. A message with no result, or that failed, gets none. */
function markersOf(
  tx: Transaction,
  messages: readonly Message[],
  results: readonly Handled[],
): Markers {
  const at = (row: number): Message => messages[row] as Message;
  const ids = results.map((_, row) => at(row).id);
  const idPool = new TextPool(ids.length, (row) => ids[row] as string);
  const contents = new TextPool(ids.length, (row) => tx.contentOf(at(row)));
  // A column that would be all null is sent empty.
  const hasRefs = messages.some((message) => tx.refOf(message) !== undefined);
  const arePlain = results.every((each) => each.kind === 'applied' && !each.detail);
  const sorted = keyOrder(ids);
  const order = arePlain ? sorted : sorted.filter((row) => results[row]?.kind !== 'failed');

  // There is no ON CONFLICT: an ID that the lookup missed must undo the work that was done for it.
  // COPY is not used, since no timeout would end it if the worker froze with locks held.
  function insert(start: number): Write {
    const rows = order.subarray(start, start + MARKERS_AT_ONCE);
    const column = (of: (result: Handled) => string | null | undefined): Statement =>
      texts(arePlain ? [] : Array.from(rows, (row) => of(results[row] as Handled)));
    const call = sql`acklast.add_markers(${tx.inbox}::int2, ${tx.batch}::int8,
      ${idPool.array(rows)}::text[], ${contents.array(rows)}::text[],
      ${column((each) => (each.kind === 'refused' ? each.reason : null))},
      ${column((each) => (isOutcome(each) ? each.detail : null))},
      ${texts(hasRefs ? Array.from(rows, (row) => tx.refOf(at(row))) : [])},
      ${column((each) => (isOutcome(each) ? null : each.kind))})`;
    return called('markers', rows.length, call);
  }
  return { count: order.length, insert };
}

function isOutcome(result: Handled): result is Applied | Refused {
  return result.kind === 'applied' || result.kind === 'refused';
}

/**
 * Every writer takes its locks in this order: the parked messages that it retries, its handler's
 * rows, new parked messages, the order keys of stored ones, and then what `flush` writes: markers,
 * the handler's writes, blockers. Each table's rows go in key order. Only a batch that calls
 * `markAhead` takes its markers first. If another worker has its IDs too, one of the two is rolled
 * back.
 */
export class Transaction implements InboxTransaction {
  readonly session: Session;
  readonly inbox: number;
  readonly batch: number;
  readonly known: ReadonlyMap<string, Marker>;
  readonly gone: ReadonlySet<Entry>;
  readonly queued: ReadonlySet<Entry>;
  readonly outbox: OutboxBuffer;
  readonly #guessed: boolean;
  readonly #writes: (() => Write | readonly Write[])[] = [];
  #markers: Markers | undefined;
  #places: Places = new Map();
  /** What `markAhead` has counted. */
  #counted = [0, 0, 0, 0];
  #expected: readonly (Applied | Refused)[] | undefined;

  constructor({ session, inbox, batch, hasDestination, known, gone, queued, guessed }: Opening) {
    this.session = session;
    this.inbox = inbox;
    this.batch = batch;
    this.known = known;
    this.gone = gone;
    this.queued = queued;
    this.outbox = new OutboxBuffer(inbox, hasDestination);
    this.#guessed = guessed;
  }

  /** What a message's marker keeps of it. */
  contentOf({ content }: Message): string {
    return content;
  }

  /** Another name under which an operator can find the message. */
  refOf(_: Message): string | undefined {
    return undefined;
  }

  /** Queues writes for `flush`, which builds them. No two may touch the same row. */
  write(build: () => Write | readonly Write[]): void {
    this.#writes.push(build);
  }

  /**
   * Inserts the markers, then makes the other writes. A small batch takes one round trip. With
   * `withCommit` it takes none, and a write that fails makes the COMMIT fail.
   */
  async flush({ withCommit = false } = {}): Promise<void> {
    const markers = this.#markers;
    this.#markers = undefined;
    const rest = (): Write[] => [
      ...this.#writes.splice(0).flatMap((build) => build()),
      ...this.outbox.drain(),
    ];
    const count = markers?.count ?? 0;
    let writes = markers && count > 0 ? [markers.insert(0)] : [];
    if (!markers || count < APART_FROM) writes.push(...rest());
    else {
      for (let start = MARKERS_AT_ONCE; start < count; start += MARKERS_AT_ONCE)
        writes = await this.#writeWhile(writes, () => [markers.insert(start)]);
      writes = await this.#writeWhile(writes, rest);
    }
    // DURABLE is repeated even with nothing to write, in case a handler has changed its settings.
    if (withCommit)
      this.session.defer(writes.length > 0 ? together(writes) : sql`SELECT ${DURABLE}`, {
        prepare: true,
      });
    else if (writes.length > 0) await this.session.run(together(writes), { prepare: true });
  }

  /** Builds the next writes while PostgreSQL is busy with these. */
  async #writeWhile(writes: readonly Write[], next: () => Write[]): Promise<Write[]> {
    const written = this.session.run(together(writes));
    const [, built] = await Promise.all([written, systemClock.yieldToIo().then(next)]);
    return built;
  }

  async unpark(retries: readonly Retry[]): Promise<void> {
    if (this.queued.size > 0) this.#places = await placesOf(this.session, retries);
    await unpark(this.session, retries);
    if (this.#places.size > 0) await this.session.run(moveCopiesUp(this.#places));
  }

  park(parked: readonly Parked[]): Promise<Parked[]> {
    return park(this.session, this.inbox, parked);
  }

  async mark(
    messages: readonly Message[],
    results: readonly Handled[],
    holding: readonly Parked[],
  ): Promise<void> {
    await writePending(this, messages, results, holding, this.#places);
    // A stored message has had its marker since it was stored.
    if (messages[0]?.lease) return;
    const expected = this.#expected;
    if (!expected) this.#markers = markersOf(this, messages, results);
    else {
      const isWrong = (_: unknown, index: number): boolean =>
        !isSame(expected[index] as Applied, results[index]);
      const wrong = messages.filter(isWrong);
      if (wrong.length === 0) return;
      const ids = texts(wrong.map(({ id }) => id));
      await this.session.run(
        sql`SELECT acklast.remove_markers(${this.inbox}::int2, ${ids}, true)::text`,
      );
      this.#markers = markersOf(this, wrong, results.filter(isWrong));
    }
  }

  markAhead(messages: readonly Message[], expected: readonly (Applied | Refused)[]): Promise<void> {
    this.#expected = expected;
    this.#markers = markersOf(this, messages, expected);
    const applied = expected.reduce((count, { kind }) => count + Number(kind === 'applied'), 0);
    this.count({ applied, refused: expected.length - applied, duplicates: 0, parked: [] });
    return this.flush();
  }

  async noteBlocked(blocked: Blocked): Promise<void> {
    // It gets no marker to collide with, so only a lookup can show that it is not a duplicate.
    if (this.#guessed) throw new StaleReadError('a waiting event needs its ID looked up');
    this.write(() => blockerOf(this.inbox, blocked));
  }

  /** Even a batch of duplicates writes its counts, so its commit waits for a standby too. */
  count(batch: Pick<BatchResult, 'applied' | 'refused' | 'duplicates' | 'parked'>): void {
    const counts = [batch.applied, batch.refused, batch.duplicates, batch.parked.length];
    const more = counts.map((count, index) => count - (this.#counted[index] as number));
    this.#counted = counts;
    if (this.#expected?.length && more.every((count) => count === 0)) return;
    this.write(() => addToActivity(this.inbox, more));
  }
}
