import { type Entry, type Handler, type Inbox, type Message, Pace, Requests } from '@acklast/core';
import {
  type AnyPool,
  type Database,
  DEFAULT_TIMEOUT_MS,
  digestOf,
  INBOX_SCHEMA,
  type Opening,
  Store,
  sql,
  systemClock,
  Transaction,
} from '@acklast/postgres';
import type { Pool as PgPool } from 'pg';
import { watchPool } from '../handler/guards.js';
import { refuseInHandler } from '../handler/scope.js';
import { decoderOf, type Read } from './decode.js';
import { storingHandler, userHandler } from './handlers.js';
import { deliveryFrom, receiveEntry } from './receive.js';
import { runUserInbox } from './run-user-inbox.js';
import { Service } from './service.js';
import { BULK_MESSAGES, settingsOf } from './settings.js';
import type {
  AnyInboxOptions,
  InboxOptions,
  Schemas,
  TypedInboxOptions,
  UserInbox,
} from './types.js';

const BATCH_BYTES = 4 * 1024 * 1024;
/** In one transaction. Each holds a slot in the server's shared lock table until the commit. */
const MAX_REQUESTS = 60;
/** The store's own statements get at least this long, however short the handler's timeout. */
const MIN_STATEMENT_MS = 2000;

/** Makes a handler exactly-once in effect. It does no I/O until `run` or `receive`. */
export function createInbox<Message, Pool extends AnyPool = PgPool, Value = unknown>(
  options: InboxOptions<Message, Pool, Value>,
): UserInbox<Awaited<Value>>;
/** The same, with a schema and a handler for each type of message. */
export function createInbox<Types extends Schemas, Pool extends AnyPool = PgPool>(
  options: TypedInboxOptions<Types, Pool>,
): UserInbox;
export function createInbox(given: object): UserInbox {
  const options = given as AnyInboxOptions;
  const settings = settingsOf(options);
  const { pool, publisher } = options;
  const service = new Service(options, settings.storeFirst ? 0 : settings.timeoutMs);
  const { observe } = service;
  const decode = decoderOf(options);
  watchPool(pool);

  function inboxOf(
    handler: Handler<Read, Transaction>,
    messages: number,
    timeoutMs: number,
  ): Inbox<Read> {
    const store = userStore(service.whole, options, timeoutMs);
    return {
      limits: { messages, bytes: BATCH_BYTES, weight: messages },
      decode: (deliveries) => decode(deliveries),
      settle: (entries, _, overlap) => store.settle(handler, entries, overlap),
    };
  }
  const pace = new Pace();
  const handling = inboxOf(
    userHandler({ ...settings, options, pace, observe }),
    settings.batchSize,
    Math.max(settings.timeoutMs, MIN_STATEMENT_MS),
  );
  const arriving = settings.storeFirst
    ? inboxOf(storingHandler(), BULK_MESSAGES, DEFAULT_TIMEOUT_MS)
    : handling;
  // One call of a batch handler could have only one caller's AsyncLocalStorage.
  const atOnce = settings.batched && !settings.storeFirst ? 1 : MAX_REQUESTS;
  const limits = { ...arriving.limits, messages: Math.min(arriving.limits.messages, atOnce) };
  const requests = new Requests(
    { ...arriving, limits },
    { clock: systemClock, observe },
    settings.connections,
  );

  const receive: UserInbox['receive'] = async (message, meta = {}) => {
    refuseInHandler(pool, 'receive()');
    const [entry] = await decode([deliveryFrom(message, meta)]);
    await service.prepare();
    return receiveEntry(entry as Entry<Read>, (each) => requests.submit(each));
  };

  const parts = { service, options, settings, decode, arriving, handling, pace };
  return service.expose({ receive }, { source: settings.sources[0], publisher }, (controls) =>
    runUserInbox(parts, controls),
  );
}

class DigestTransaction extends Transaction {
  override contentOf({ id, content }: Message): string {
    return digestOf(id, content);
  }
}

function userStore(
  database: Database,
  { name, keepContent }: Pick<AnyInboxOptions, 'name' | 'keepContent'>,
  timeoutMs: number,
): Store<Transaction> {
  // The server ends a transaction only well after the handler's own timeout should have.
  const settings = sql`set_config('statement_timeout', ${String(timeoutMs)}, true),
    set_config('idle_in_transaction_session_timeout', ${String(timeoutMs + 10_000)}, true)`;
  const begin = (opening: Opening): Transaction =>
    new (keepContent ? Transaction : DigestTransaction)(opening);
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
