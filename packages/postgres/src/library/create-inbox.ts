import { type Inbox, poll, SettingsError, withSignal } from '@acklast/core';
import { systemClock as clock } from '../clock.js';
import { migrate } from '../database/migrate.js';
import { type AnyPool, type Database, databaseOf } from '../database/port.js';
import { sql } from '../database/sql.js';
import { enterLeases } from '../inbox/pending.js';
import { registerInbox } from '../inbox/registry.js';
import { runInbox, type Task, whenReachable } from '../inbox/run.js';
import { Store } from '../inbox/store.js';
import { type Opening, Transaction } from '../inbox/transaction.js';
import { retryRequested } from '../inbox/unpark.js';
import { Attempts } from './attempts.js';
import { decoderOf } from './decode.js';
import { watchPool } from './guards.js';
import { storingHandler, userHandler } from './handlers.js';
import { payloadOf, receiveEntry } from './receive.js';
import { BULK_MESSAGES, settingsOf } from './settings.js';
import { workStored } from './stored.js';
import type { InboxOptions, InboxRunOptions, UserInbox } from './types.js';

const STOP_GRACE_MS = 20_000;
const BATCH_BYTES = 4 * 1024 * 1024;
const RETRY_CHECK_MS = 1000;
/** The store's own statements get at least this long, however short the handler's timeout. */
const MIN_STATEMENT_MS = 2000;

/** Makes a handler exactly-once in effect. It does no I/O until `run` or `receive`. */
export function createInbox<Message, Pool extends AnyPool>(
  options: InboxOptions<Message, Pool>,
): UserInbox {
  const settings = settingsOf(options);
  const { name, pool, source, publisher, handle, handleBatch } = options as InboxOptions<Message>;
  const { storeFirst, observe } = settings;
  watchPool(pool);
  const database = databaseOf(pool);
  const store = userStore(database, name, settings.timeoutMs);
  const decode = decoderOf(options);
  const storing = storingHandler<Message>(settings);
  const handling = userHandler({ ...settings, pool, handle, handleBatch, rethrow: false });
  const receiving = storeFirst
    ? storing
    : userHandler({ ...settings, pool, handle, handleBatch, rethrow: true });

  function inboxOf(messages: number, settle: Inbox<Message>['settle']): Inbox<Message> {
    return { limits: { messages, bytes: BATCH_BYTES, weight: messages }, decode, settle };
  }

  let prepared: Promise<void> | undefined;
  function prepare(): Promise<void> {
    prepared ??= migrate(database)
      .then(() => registerInbox(database, name))
      .catch((error: unknown) => {
        prepared = undefined;
        throw error;
      });
    return prepared;
  }

  async function runUntil(
    stop: AbortSignal,
    abandon: AbortSignal,
    untilIdle?: boolean,
  ): Promise<void> {
    if (!(await whenReachable(prepare, { observe, stop }))) return;
    const attempts = new Attempts(database, name, settings.retry);
    const arriving = storeFirst
      ? inboxOf(BULK_MESSAGES, (entries) => store.settle(storing, entries))
      : inboxOf(settings.batchSize, async (entries) =>
          store.settle(handling, await attempts.begin(entries)),
        );
    const inbox = inboxOf(settings.batchSize, (entries) =>
      store.settle(handling, entries, { before: (session) => enterLeases(session, entries) }),
    );
    const stored = { database, name, settings, inbox, batched: !handle, abandon };
    const retry = (): Promise<boolean> =>
      retryRequested(database, name, { store, handler: storing, decode });
    const tasks: Task[] = [
      (stop, observe, changed) => workStored(stored, stop, observe, changed),
      (stop, observe) => poll(retry, { everyMs: RETRY_CHECK_MS, clock, observe, stop }),
    ];
    let warned = false;
    function publisherFor(): typeof publisher {
      if (!publisher && !warned) {
        observe({
          type: 'warning',
          message: 'published messages wait in the outbox until a process with a publisher runs',
        });
        warned = true;
      }
      return publisher;
    }
    try {
      await runInbox({
        database,
        name,
        inbox: arriving,
        source,
        defaultGroup: name,
        publisherFor,
        tasks,
        observe,
        stop,
        abandon,
        untilIdle,
      });
    } finally {
      await publisher?.close();
    }
    if (abandon.aborted) {
      throw new Error(
        `the inbox ${name} stopped with work unfinished after ${STOP_GRACE_MS} ms; none of it is lost`,
      );
    }
    // A note that is left only makes another process careful.
    await attempts.end().catch(() => undefined);
  }

  let current: { readonly stop: AbortController; readonly ended: Promise<unknown> } | undefined;

  async function run({ signal, untilIdle }: InboxRunOptions = {}): Promise<void> {
    if (current) throw new SettingsError(`the inbox ${name} is running already`);
    const asked = new AbortController();
    const abandon = new AbortController();
    let timer: NodeJS.Timeout | undefined;
    const running = withSignal(signal ? [asked.signal, signal] : [asked.signal], (stop) => {
      stop.addEventListener('abort', () => {
        timer = setTimeout(() => abandon.abort(), STOP_GRACE_MS);
      });
      return runUntil(stop, abandon.signal, untilIdle);
    }).finally(() => {
      clearTimeout(timer);
      current = undefined;
    });
    current = { stop: asked, ended: running.catch(() => undefined) };
    return running;
  }

  return {
    run,
    async stop() {
      current?.stop.abort();
      await current?.ended;
    },
    async receive(message) {
      const [entry] = await decode([{ payload: payloadOf(message) }]);
      await prepare();
      return receiveEntry(store, receiving, entry as NonNullable<typeof entry>);
    },
  };
}

function userStore(database: Database, name: string, handlerTimeoutMs: number): Store<Transaction> {
  const timeoutMs = Math.max(handlerTimeoutMs, MIN_STATEMENT_MS);
  // The server ends a transaction only well after the handler's own timeout should have.
  const settings = sql`set_config('statement_timeout', ${String(timeoutMs)}, true),
    set_config('idle_in_transaction_session_timeout', ${String(timeoutMs + 10_000)}, true)`;
  const begin = (opening: Opening): Transaction => new Transaction(opening);
  // A user's handler may call out, so it is never run on an ID that a lookup would have found.
  return new Store({ database, name, timeoutMs, settings, begin, speculate: false });
}
