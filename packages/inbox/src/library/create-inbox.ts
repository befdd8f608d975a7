import {
  type Entry,
  type Handler,
  type Inbox,
  Pace,
  Requests,
  refuseUnknownOptions,
  SettingsError,
  withSignal,
} from '@acklast/core';
import {
  type AnyPool,
  checkSchemaName,
  type Database,
  DEFAULT_TIMEOUT_MS,
  databaseOf,
  INBOX_SCHEMA,
  migrate,
  type Opening,
  registerInbox,
  Store,
  sql,
  systemClock,
  Transaction,
} from '@acklast/postgres';
import { watchPool } from '../handler/guards.js';
import { refuseInHandler } from '../handler/scope.js';
import { whenReachable } from '../run.js';
import { decoderOf } from './decode.js';
import { storingHandler, userHandler } from './handlers.js';
import { asSoleInbox } from './identity.js';
import { untilDone } from './once.js';
import { payloadOf, receiveEntry } from './receive.js';
import { runUserInbox } from './run-user-inbox.js';
import { BULK_MESSAGES, settingsOf } from './settings.js';
import type { InboxOptions, InboxRunOptions, UserInbox } from './types.js';

const BATCH_BYTES = 4 * 1024 * 1024;
/** In one transaction. Each holds a slot in the server's shared lock table until the commit. */
const MAX_REQUESTS = 60;
const STOP_GRACE_MS = 20_000;
/** The store's own statements get at least this long, however short the handler's timeout. */
const MIN_STATEMENT_MS = 2000;

/** Makes a handler exactly-once in effect. It does no I/O until `run` or `receive`. */
export function createInbox<Message, Pool extends AnyPool>(
  options: InboxOptions<Message, Pool>,
): UserInbox {
  const settings = settingsOf(options);
  const { name, pool, source, publisher, handle, handleBatch } =
    options as unknown as InboxOptions<Message>;
  const { observe } = settings;
  watchPool(pool);
  const database = { ...databaseOf(pool), schemaName: checkSchemaName(options.databaseSchema) };
  const decode = decoderOf(options);

  function inboxOf(
    handler: Handler<Message, Transaction>,
    messages: number,
    timeoutMs: number,
  ): Inbox<Message> {
    const store = userStore(database, name, timeoutMs);
    const limits = { messages, bytes: BATCH_BYTES, weight: messages };
    return {
      limits,
      decode,
      settle: (entries, _, overlap) => store.settle(handler, entries, overlap),
    };
  }
  const pace = new Pace();
  const handling = inboxOf(
    userHandler({ ...settings, pool, pace, handle, handleBatch }),
    settings.batchSize,
    Math.max(settings.timeoutMs, MIN_STATEMENT_MS),
  );
  const arriving = settings.storeFirst
    ? inboxOf(storingHandler(), BULK_MESSAGES, DEFAULT_TIMEOUT_MS)
    : handling;
  const parts = { database, name, settings, source, publisher, decode, arriving, handling, pace };
  // One call of a batch handler could have only one caller's AsyncLocalStorage.
  const atOnce = settings.batched && !settings.storeFirst ? 1 : MAX_REQUESTS;
  const limits = { ...arriving.limits, messages: Math.min(arriving.limits.messages, atOnce) };
  const requests = new Requests(
    { ...arriving, limits },
    { clock: systemClock, observe },
    settings.connections,
  );

  const prepare = untilDone(async () => {
    await migrate(database, INBOX_SCHEMA, options);
    await registerInbox(database, name);
  });

  return {
    ...controlsOf(name, async (stop, abandon, untilIdle) => {
      if (!(await whenReachable(prepare, { observe, stop }))) return;
      await asSoleInbox({ ...parts, observe }, stop, (stop) =>
        runUserInbox(parts, { stop, abandon, untilIdle }),
      );
    }),
    async receive(message) {
      refuseInHandler(pool, 'receive()');
      const [entry] = await decode([{ payload: payloadOf(message) }]);
      await prepare();
      return receiveEntry(entry as Entry<Message>, (each) => requests.submit(each));
    },
  };
}

/** `run` and `stop` for `work`, which is told to abandon what it has not finished in time. */
function controlsOf(
  name: string,
  work: (stop: AbortSignal, abandon: AbortSignal, untilIdle?: boolean) => Promise<void>,
): Pick<UserInbox, 'run' | 'stop'> {
  let current: { readonly asked: AbortController; readonly ended: Promise<unknown> } | undefined;

  async function run(options: InboxRunOptions = {}): Promise<void> {
    refuseUnknownOptions('run', options, ['signal', 'untilIdle']);
    const { signal, untilIdle } = options;
    if (current) throw new SettingsError(`the inbox ${name} is running already`);
    const asked = new AbortController();
    const abandon = new AbortController();
    let timer: NodeJS.Timeout | undefined;
    const running = withSignal(signal ? [asked.signal, signal] : [asked.signal], (stop) => {
      stop.addEventListener('abort', () => {
        timer = setTimeout(() => abandon.abort(), STOP_GRACE_MS);
      });
      return work(stop, abandon.signal, untilIdle);
    }).finally(() => {
      clearTimeout(timer);
      current = undefined;
    });
    current = { asked, ended: running.catch(() => undefined) };
    await running;
    if (!abandon.signal.aborted) return;
    throw new Error(
      `the inbox ${name} stopped with work unfinished after ${STOP_GRACE_MS} ms; none of it is lost`,
    );
  }

  async function stop(): Promise<void> {
    current?.asked.abort();
    await current?.ended;
  }

  return { run, stop };
}

function userStore(database: Database, name: string, timeoutMs: number): Store<Transaction> {
  // The server ends a transaction only well after the handler's own timeout should have.
  const settings = sql`set_config('statement_timeout', ${String(timeoutMs)}, true),
    set_config('idle_in_transaction_session_timeout', ${String(timeoutMs + 10_000)}, true)`;
  const begin = (opening: Opening): Transaction => new Transaction(opening);
  // A user's handler may call out, so it is never run on an ID that a lookup would have found.
  return new Store({
    database,
    schema: INBOX_SCHEMA,
    name,
    timeoutMs,
    settings,
    begin,
    speculate: false,
  });
}
