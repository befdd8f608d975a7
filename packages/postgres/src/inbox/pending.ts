// Adds messages to `pending` and removes them, inside a batch's transaction.
import {
  type Entry,
  type Handled,
  type Lease,
  type Message,
  type Parked,
  type Refused,
  StoreError,
} from '@acklast/core';
import { LOCK_TIMEOUT, sqlState } from '../database/faults.js';
import type { Session } from '../database/session.js';
import {
  blobs,
  integers,
  interval,
  type Statement,
  sql,
  storable,
  texts,
} from '../database/sql.js';
import { together } from '../database/writes.js';
import { BEING_CANCELLED } from '../migrations/leasing.js';
import { envelopeOf } from './envelope.js';
import { admitTimers, changeQueues, WAIT_BRIEFLY } from './key-queues.js';
import { fingerprint, type Places } from './parking.js';

export const UNLEASED = sql`holder = NULL, lease_ends = NULL`;

/** Each holder's positions, so that the server finds them in one walk along the index. */
function byHolder(leases: readonly Lease[]): Statement {
  const positions = new Map<string, number[]>();
  for (const { holder, position } of leases) {
    const own = positions.get(holder);
    if (own) own.push(position);
    else positions.set(holder, [position]);
  }
  const members = [...positions].map(([holder, own]) => [holder, `{${own}}`]);
  return sql`${JSON.stringify(Object.fromEntries(members))}::text::json`;
}

/**
 * Runs first in a transaction. If the last try of these leased messages failed, the cause may be a
 * cancel that is still open. This then fails before any handler is called, so no message loses a
 * try.
 */
export async function waitForCancels(session: Session, entries: readonly Entry[]): Promise<void> {
  if (!entries.some((entry) => entry.largestBatch)) return;
  const positions = entries.flatMap((entry) =>
    'lease' in entry && entry.lease && entry.largestBatch ? entry.lease.position : [],
  );
  if (positions.length === 0) return;
  session.defer(sql`SAVEPOINT cancels`);
  session.defer(WAIT_BRIEFLY);
  await session
    .run(
      sql`SELECT FROM acklast.pending WHERE position = ANY (${integers(positions)}) FOR KEY SHARE`,
    )
    .catch((error: unknown) => {
      throw sqlState(error) === LOCK_TIMEOUT
        ? new StoreError(BEING_CANCELLED, { cause: error })
        : error;
    });
  // The locks are given up, or a later cancel could not fence the handler.
  session.defer(sql`ROLLBACK TO cancels`);
  session.defer(sql`RELEASE cancels`);
}

type Positions = number[] | null;

/** The batch's keys that have stored messages, and what each holder of its leases still has. */
export type Standing = [
  keys: string[] | null,
  leases: Record<string, [held: Positions, waiting: Positions]> | null,
];

/** A select-list item for the Standing of a batch of the inbox `i`. */
export function standingOf(entries: readonly Entry[]): Statement {
  const keys = new Set<string>();
  const leases: Lease[] = [];
  entries.forEach((entry) => {
    if ('lease' in entry && entry.lease) leases.push(entry.lease);
    else if (entry.orderKey !== undefined) keys.add(entry.orderKey);
  });
  const stored = sql`acklast.stored_keys(i.id, ${texts([...keys])})`;
  const held = sql`acklast.lease_standing(${byHolder(leases)})`;
  return sql`json_build_array(${keys.size > 0 ? stored : sql`NULL`}, ${leases.length > 0 ? held : sql`NULL`})`;
}

/**
 * Adds each entry that has lost its lease to `gone`, and returns the entries that must wait behind
 * an earlier message of their key.
 */
export function queuedAmong(
  entries: readonly Entry[],
  [keys, leases]: Standing,
  gone: Set<Entry>,
): Set<Entry> {
  const queued = new Set<Entry>();
  if (!keys && !entries.some((entry) => 'lease' in entry)) return queued;
  const storedKeys = new Set<string | undefined>(keys);
  /**
   * For each key, the lease holder of the last message that may run. Later messages of the same
   * holder come right behind that one, so they may run too.
   */
  const holders = new Map<string | undefined, string>();
  const rows = new Map(
    Object.entries(leases ?? {}).map(([holder, [held, waiting]]) => [
      holder,
      { held: new Set(held), waiting: new Set(waiting) },
    ]),
  );
  for (const entry of entries) {
    const lease = 'lease' in entry ? entry.lease : undefined;
    const own = lease && rows.get(lease.holder);
    if (!lease) {
      if (keys && storedKeys.has(entry.orderKey)) queued.add(entry);
    } else if (!own?.held.has(lease.position)) {
      gone.add(entry);
      // An operator may have parked it, and then the rest of its key must wait.
      holders.delete(entry.orderKey);
    } else if (own.waiting.has(lease.position) && holders.get(entry.orderKey) !== lease.holder)
      queued.add(entry);
    else holders.set(entry.orderKey, lease.holder);
  }
  return queued;
}

type HandledEntry = readonly [entry: Entry, result: Handled];

function holdsKey(result: Handled): result is Parked {
  return result.kind === 'parked' && result.orderKey !== undefined;
}

interface Batch {
  readonly session: Session;
  readonly inbox: number;
  readonly batch: number;
}

/**
 * Defers the writes that put a message into `pending`, or take it out. `holding` are parked messages
 * that were never handled, and hold their keys.
 */
export async function writePending(
  { session, inbox, batch }: Batch,
  messages: readonly Message[],
  results: readonly Handled[],
  holding: readonly Parked[],
  places: Places,
): Promise<void> {
  const handled: HandledEntry[] = [];
  results.forEach((result, index) => {
    const message = messages[index] as Message;
    if (message.lease || result.kind === 'stored' || holdsKey(result))
      handled.push([message, result]);
  });
  for (const parked of holding) handled.push([parked, parked]);
  if (handled.length === 0) return;
  const box = sql`${inbox}::int2`;
  const keyList = [...new Set(handled.flatMap(([entry]) => entry.orderKey ?? []))];
  const keys = keyList.length > 0 ? texts(keyList) : undefined;
  await changeQueues(session, box, keys, () => {
    // A batch has only stored messages, or only new ones.
    if (messages[0]?.lease) return endLeases(session, box, batch, handled);
    if (keys) session.defer(admitTimers(box, sql`order_key = ANY (${keys})`));
    session.defer(insert(box, handled, places));
  });
}

/**
 * Four arrays: tries, delay in milliseconds and error for stored messages, and the fingerprint for
 * parked messages that hold a key.
 */
function waitColumns(handled: readonly HandledEntry[]): Statement {
  const stored = handled.map(([, result]) => (result.kind === 'stored' ? result : undefined));
  return sql`${integers(stored.map((each) => each?.tries ?? 0))},
    ${integers(stored.map((each) => Math.round(each?.delayMs ?? 0)))},
    ${texts(stored.map((each) => each?.error && storable(each.error)))},
    ${texts(handled.map(([, result]) => (holdsKey(result) ? fingerprint(result) : null)))}`;
}

const RUN_AT = sql`statement_timestamp() + ${interval(sql`delay`)}`;

function insert(inbox: Statement, arriving: readonly HandledEntry[], places: Places): Statement {
  const stored = arriving.map(([entry, result]) => (result.kind === 'stored' ? entry : undefined));
  const oldPlaces = arriving.map(([{ retry, orderKey }]) => {
    const place = retry && places.get(retry.parkedId);
    return place && place.key === orderKey ? place.position : null;
  });
  const statement = sql`
    INSERT INTO acklast.pending
      (position, inbox, event_id, order_key, waiting, run_at, tries, failing_since, error, parked, payload, envelope)
    SELECT coalesce(place, nextval('acklast.pending_position_seq')), ${inbox}, id, key, key IS NOT NULL, ${RUN_AT},
           tries, CASE WHEN tries > 0 THEN statement_timestamp() END, error, decode(print, 'hex'), payload, coalesce(envelope, '')
    FROM unnest(
      ${integers(oldPlaces)}, ${texts(stored.map((each) => each?.id))}, ${texts(arriving.map(([each]) => each.orderKey))},
      ${blobs(stored.map((each) => each?.delivery.payload ?? null))},
      ${texts(stored.map((each) => each && envelopeOf(each)))}, ${waitColumns(arriving)}
    ) WITH ORDINALITY AS new (place, id, key, payload, envelope, tries, delay, error, print, n)
    ORDER BY n`;
  return together([{ table: 'pending', rows: arriving.length, statement: () => statement }]);
}

/** The SQL after SET that turns a stored message's row into the hold of a parked message. */
export function asHold(print: Statement): Statement {
  return sql`parked = ${print}, waiting = true, ${UNLEASED}, event_id = NULL, payload = NULL,
    envelope = '', error = NULL, failing_since = NULL`;
}

/** The transaction fails with a StaleReadError if any lease is lost. */
function endLeases(
  session: Session,
  inbox: Statement,
  batch: number,
  leased: readonly HandledEntry[],
): void {
  const stays = ([, result]: HandledEntry): boolean => result.kind === 'stored' || holdsKey(result);
  const leasesOf = (some: readonly HandledEntry[]): Lease[] =>
    some.map(([message]) => (message as Message).lease as Lease);
  const toLock = (some: readonly HandledEntry[]): Statement =>
    sql`${byHolder(leasesOf(some))}, ${some.length}::int4`;
  const staying = leased.filter(stays);
  if (staying.length > 0) {
    session.defer(sql`SELECT acklast.lock_leases(${toLock(staying)})::text`);
    // A handler that asks for a later try does not use up a try, and so is not failing.
    session.defer(sql`
      WITH v AS (
        SELECT * FROM unnest(${integers(leasesOf(staying).map(({ position }) => position))}, ${waitColumns(staying)})
          AS v (place, tries, delay, error, print)
      ), again AS (
        UPDATE acklast.pending p SET ${UNLEASED}, tries = v.tries, error = v.error, run_at = ${RUN_AT},
               failing_since = CASE WHEN v.tries > p.tries THEN coalesce(failing_since, statement_timestamp()) END
        FROM v WHERE position = place AND print IS NULL RETURNING 1
      ), held AS (
        UPDATE acklast.pending SET ${asHold(sql`decode(print, 'hex')`)}
        FROM v WHERE position = place AND print IS NOT NULL RETURNING 1
      )
      SELECT acklast.expect_rows('pending', ${staying.length}, (SELECT count(*) FROM again) + (SELECT count(*) FROM held))::text`);
  }
  const leaving = leased.filter((each) => !stays(each));
  if (leaving.length === 0) return;
  const applied = leaving.filter(([, result]) => result.kind === 'applied');
  const refused = leaving.filter(([, result]) => result.kind === 'refused') as [Entry, Refused][];
  const idsOf = (some: readonly HandledEntry[]): Statement => texts(some.map(([{ id }]) => id));
  const ends = sql`SELECT acklast.settle_leases(${inbox}, ${batch}::int8, ${toLock(leaving)}, ${idsOf(applied)}, ${idsOf(refused)},
    ${texts(refused.map(([, { reason }]) => reason))}, ${texts(refused.map(([, { detail }]) => detail))})::text`;
  session.defer(ends, { prepare: true });
}
