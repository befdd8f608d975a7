import {
  type Handler,
  type Inbox,
  type Observer,
  type Publisher,
  poll,
  type Source,
  Wakeup,
} from '@acklast/core';
import { systemClock as clock } from '../clock.js';
import type { Database } from '../database/port.js';
import { enterLeases } from '../inbox/leases.js';
import { retryRequested } from '../inbox/retry-requests.js';
import { type RunControls, runInbox, type Task } from '../inbox/run.js';
import type { Store } from '../inbox/store.js';
import type { Transaction } from '../inbox/transaction.js';
import { Attempts } from './attempts.js';
import { type Decoder, patiently } from './decode.js';
import { BULK_MESSAGES, type InboxSettings } from './settings.js';
import { workStored } from './stored.js';

/** A handler, and the store whose timeouts suit it. */
interface Route<M> {
  readonly store: Store<Transaction>;
  readonly handler: Handler<M, Transaction>;
}

interface InboxParts<M> {
  readonly database: Database;
  readonly name: string;
  readonly settings: InboxSettings;
  readonly source: Source | undefined;
  readonly publisher: Publisher | undefined;
  readonly decode: Decoder<M>;
  /** Stores messages as RECEIVED. */
  readonly storing: Route<M>;
  /** Runs the user's handler. */
  readonly handling: Route<M>;
}

const BATCH_BYTES = 4 * 1024 * 1024;
const RETRY_CHECK_MS = 1000;

/** Runs the shared loop with what a user's inbox adds: stored messages and operators' retries. */
export async function runUserInbox<M>(
  parts: InboxParts<M>,
  controls: Omit<RunControls, 'observe'>,
): Promise<void> {
  const { database, name, settings, source, publisher, decode, storing, handling } = parts;
  const changed = new Wakeup();
  const observe: Observer = (observation) => {
    if (observation.type === 'settled' && observation.settlement.stored > 0) changed.notify();
    settings.observe(observation);
  };

  function inboxOf(messages: number, settle: Inbox<M>['settle']): Inbox<M> {
    return { limits: { messages, bytes: BATCH_BYTES, weight: messages }, decode, settle };
  }
  function arrivalsNotedIn(attempts: Attempts): Inbox<M> {
    const inbox = settings.storeFirst
      ? inboxOf(BULK_MESSAGES, (entries) => storing.store.settle(storing.handler, entries))
      : inboxOf(settings.batchSize, async (entries) =>
          handling.store.settle(handling.handler, await attempts.begin(entries)),
        );
    return { ...inbox, decode: patiently(decode, settings) };
  }
  const leased = inboxOf(settings.batchSize, (entries) =>
    handling.store.settle(handling.handler, entries, {
      before: (session) => enterLeases(session, entries),
    }),
  );
  const stored = { ...parts, inbox: leased, abandon: controls.abandon, changed };
  // Retries run beside the source's batches, so each has a note of its own.
  const fromSource = new Attempts(database, name, settings.retry);
  const retried = new Attempts(database, name, settings.retry);
  const retry: Task = (stop, observe) => {
    const retrier = { database, inbox: arrivalsNotedIn(retried), observe, stop };
    return poll(() => retryRequested(retrier, name), {
      everyMs: RETRY_CHECK_MS,
      clock,
      observe,
      stop,
    });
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
