import {
  Backoff,
  consume,
  type Destination,
  type Inbox,
  type Observer,
  type Publisher,
  poll,
  relay,
  type SettlerOptions,
  type Source,
  StoreError,
  Wakeup,
  withSignal,
} from '@acklast/core';
import {
  systemClock as clock,
  type Database,
  isDrained,
  openOutbox,
  rosterStore,
  tidy,
} from '@acklast/postgres';

export interface RunControls {
  readonly observe: Observer;
  /** Finish the batch in hand, acknowledge it and return. */
  readonly stop: AbortSignal;
  /** Return now, without acknowledging what has not committed. */
  readonly abandon: AbortSignal;
  /** Return once nothing is unread, unacknowledged, stored for later or left in the outbox. */
  readonly untilIdle?: boolean | undefined;
  /** Notified when work beside the loops has written to the outbox. */
  readonly committed?: Wakeup | undefined;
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
  const {
    database,
    name,
    source,
    publisherFor,
    abandon,
    untilIdle,
    committed = new Wakeup(),
  } = options;
  const observe: Observer = (observation) => {
    if (observation.type === 'settled' && observation.batch.published) committed.notify();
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

/** How a command settles: it does not wait for a database that is away, and has no log. */
export const FOR_A_COMMAND: SettlerOptions = { clock, observe() {}, impatient: true };
