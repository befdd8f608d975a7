import {
  atMostAtOnce,
  type Inbox,
  type Observer,
  type Pace,
  type Publisher,
  poll,
  type Source,
  sideBySide,
  Wakeup,
} from '@acklast/core';
import { Attempts, systemClock as clock, type Database } from '@acklast/postgres';
import { retryRequested } from '../retry.js';
import { type RunControls, runInbox, type Task } from '../run.js';
import { type Decoder, patiently } from './decode.js';
import type { InboxSettings } from './settings.js';
import { workStored } from './stored.js';

interface InboxParts<M> {
  readonly database: Database;
  readonly name: string;
  readonly settings: InboxSettings;
  readonly source: Source | undefined;
  readonly publisher: Publisher | undefined;
  readonly decode: Decoder<M>;
  /** Takes new messages: it runs the user's handler, or in store-first mode only stores them. */
  readonly arriving: Inbox<M>;
  /** Runs the user's handler. */
  readonly handling: Inbox<M>;
  readonly pace: Pace;
}

const RETRY_CHECK_MS = 1000;

/** Runs the shared loop with what a user's inbox adds: stored messages and operators' retries. */
export async function runUserInbox<M>(
  parts: InboxParts<M>,
  controls: Omit<RunControls, 'observe'>,
): Promise<void> {
  const { database, name, settings, source, publisher, decode, arriving, pace } = parts;
  const { concurrency, connections } = settings;
  // The source's calls and those on stored messages must not fill the pool between them.
  const handling = settings.sideBySide
    ? atMostAtOnce(parts.handling, concurrency + 1)
    : parts.handling;
  // Beside the stored messages' calls and two open batches, lease renewals need a connection.
  // Storing expects other results than a batch that begins ahead would mark.
  const overlaps = !settings.storeFirst && connections >= concurrency + 3;
  const changed = new Wakeup();
  const observe: Observer = (observation) => {
    if (observation.type === 'settled' && observation.batch.stored > 0) changed.notify();
    settings.observe(observation);
  };

  function arrivalsNotedIn(attempts: Attempts): Inbox<M> {
    const inbox = settings.sideBySide
      ? sideBySide(handling, { pace, concurrency, now: clock.now })
      : arriving;
    // The batch before may still be open, and a crash then has its messages as suspects too.
    const noted: Inbox<M>['settle'] = async (entries, waiting, overlap) =>
      inbox.settle(
        await attempts.begin(entries, overlap?.before?.fresh?.messages),
        waiting,
        overlap,
      );
    const settle = settings.storeFirst ? arriving.settle : noted;
    return { ...arriving, overlaps, decode: patiently(decode, settings), settle };
  }
  const stored = { ...parts, inbox: handling, abandon: controls.abandon, changed };
  // Retries run beside the source's batches, so each has a note of its own.
  const fromSource = new Attempts(database, name, settings.retry);
  const retried = new Attempts(database, name, settings.retry);
  const retry: Task = (stop, observe) => {
    const inbox = arrivalsNotedIn(retried);
    const chore = (): Promise<boolean> =>
      retryRequested(database, name, inbox, { clock, observe, abandon: stop });
    return poll(chore, { everyMs: RETRY_CHECK_MS, clock, observe, stop });
  };

  await runInbox({
    ...controls,
    database,
    name,
    inbox: arrivalsNotedIn(fromSource),
    source,
    defaultGroup: name,
    ordered: settings.keyed,
    publisherFor: publisher ? () => publisher : warnOnce(observe),
    tasks: [(stop, observe) => workStored(stored, stop, observe), retry],
    observe,
  }).finally(() => publisher?.close());
  // A note that is left only makes another process careful.
  if (!controls.abandon.aborted) await Promise.allSettled([fromSource.end(), retried.end()]);
}

function warnOnce(observe: Observer): () => undefined {
  let warned = false;
  return () => {
    const message = 'published messages wait in the outbox until a process with a publisher runs';
    if (!warned) observe({ type: 'warning', message });
    warned = true;
  };
}
