import {
  Backoff,
  consume,
  type Inbox,
  type Observer,
  type Publisher,
  poll,
  relay,
  type Source,
  StoreError,
  Wakeup,
  withSignal,
} from '@acklast/core';
import { systemClock as clock } from '../clock.js';
import type { Database } from '../database/port.js';
import { EXPENDABLE, run } from '../database/session.js';
import { sql } from '../database/sql.js';
import { type Destination, openOutbox } from './outbox.js';
import { isDrained } from './pending.js';
import { rosterStore } from './roster.js';

export interface RunControls {
  readonly observe: Observer;
  /** Finish the batch in hand, acknowledge it and return. */
  readonly stop: AbortSignal;
  /** Return now, without acknowledging what has not committed. */
  readonly abandon: AbortSignal;
  /** Return once nothing is unread, unacknowledged, stored for later or left in the outbox. */
  readonly untilIdle?: boolean | undefined;
}

/** Work beside consuming. */
export type Task = (stop: AbortSignal, observe: Observer) => Promise<void>;

export interface RunOptions<V> extends RunControls {
  readonly database: Database;
  readonly name: string;
  readonly inbox: Inbox<V>;
  readonly source: Source | undefined;
  readonly defaultGroup: string;
  /** Whether the source keeps order when its settings do not say. */
  readonly ordered: boolean;
  readonly publisherFor: (destination: Destination | null) => Publisher | undefined;
  readonly tasks: readonly Task[];
}

/** How long a stopping worker waits for a publish. What is unconfirmed stays in the outbox. */
const RELAY_GRACE_MS = 3000;

/** Runs the consume loop, the relay and the inbox's tasks, until the first of them ends. */
export async function runInbox<V>(options: RunOptions<V>): Promise<void> {
  const { database, name, source, publisherFor, abandon, untilIdle } = options;
  const committed = new Wakeup();
  const observe: Observer = (observation) => {
    if (observation.type === 'settled' && observation.settlement.published) committed.notify();
    options.observe(observation);
  };
  const drained = (): Promise<boolean> => isDrained(database, name);
  const ended = new AbortController();

  async function lead(stop: AbortSignal): Promise<void> {
    if (source) {
      return consume({
        ...options,
        source,
        roster: rosterStore(database, name),
        clock,
        observe,
        stop,
        untilIdle: untilIdle ? drained : undefined,
      });
    }
    while (!stop.aborted && !(untilIdle && (await drained().catch(() => false)))) {
      await clock.sleep(untilIdle ? 100 : 60_000, stop);
    }
  }

  async function relayBriefly(stop: AbortSignal): Promise<void> {
    const outbox = openOutbox(database, name);
    const relaying = relay({ outbox, publisherFor, committed, clock, observe, stop });
    await Promise.race([relaying, aborted(stop)]);
    await withSignal([], (over) => Promise.race([relaying, clock.sleep(RELAY_GRACE_MS, over)]));
  }

  await withSignal([options.stop, abandon, ended.signal], async (stop) => {
    const loops = [
      lead(stop),
      relayBriefly(stop),
      poll(() => tidy(database), { everyMs: 60_000, clock, observe, stop }),
      ...options.tasks.map((task) => task(stop, observe)),
    ].map((loop) => loop.finally(() => ended.abort()));
    const results = await withSignal([abandon], (givenUp) =>
      Promise.race([Promise.allSettled(loops), aborted(givenUp)]),
    );
    for (const result of results ?? []) if (result.status === 'rejected') throw result.reason;
  });
}

function aborted(signal: AbortSignal): Promise<void> {
  return new Wakeup().wait(signal);
}

/** Runs a start-up step, waiting for as long as the database is away. False if stopped first. */
export async function whenReachable(
  step: () => Promise<unknown>,
  { observe, stop }: Pick<RunControls, 'observe' | 'stop'>,
): Promise<boolean> {
  const backoff = new Backoff(clock);
  while (!stop.aborted) {
    try {
      await step();
      return true;
    } catch (error) {
      if (!(error instanceof StoreError)) throw error;
      observe({ type: 'fault', part: 'database', error });
      await backoff.wait(stop);
    }
  }
  return false;
}

/** Removes the notes that no longer say anything. Markers are never removed. */
async function tidy(database: Database): Promise<false> {
  await run(
    database,
    sql`WITH activity AS (
          DELETE FROM acklast.activity WHERE second < now() - interval '1 hour'
        ), leases AS (
          DELETE FROM acklast.leases WHERE expires_at < now() - interval '1 hour'
        ), blockers AS (
          DELETE FROM acklast.blockers b WHERE seen_at < now() - interval '1 minute'
          AND EXISTS (SELECT FROM acklast.markers m WHERE (m.event_id, m.inbox) = (b.event_id, b.inbox))
        ), attempts AS (
          DELETE FROM acklast.attempts a WHERE started_at < now() - interval '1 minute'
          AND (SELECT count(*) FROM acklast.markers WHERE event_id = ANY (event_ids) AND inbox = a.inbox)
            = cardinality(event_ids)
          AND NOT EXISTS (SELECT FROM acklast.rejections WHERE inbox = a.inbox AND retry IS NOT NULL)
        )
        SELECT ${EXPENDABLE}`,
  );
  return false;
}
