import { AsyncLocalStorage } from 'node:async_hooks';
import { Callers, type Entry, HeldKeys } from '@acklast/core';
import { type AnyPool, systemClock as clock } from '@acklast/postgres';
import type { Pool as PgPool } from 'pg';
import { watchPool } from '../handler/guards.js';
import { refuseInHandler } from '../handler/lifetime.js';
import type { Read } from './decode.js';
import { inboxWork } from './inbox-work.js';
import { Jobs } from './jobs.js';
import { JoinedWriter } from './joined-writer.js';
import { deliveryFrom, receiveEntry } from './receive.js';
import { Service } from './service.js';
import { settingsOf } from './settings.js';
import type {
  AnyInboxOptions,
  InboxOptions,
  InputOf,
  Schemas,
  TypedInboxOptions,
  UserInbox,
} from './types.js';
import { userInbox } from './user-store.js';

/** The most `receive` calls in a transaction. Each takes a slot in PostgreSQL's lock table. */
const MAX_CALLERS = 60;

/**
 * Creates an inbox, which commits a handler's writes together with the message's ID, so that each
 * message takes effect exactly once. It does no I/O until one of its methods is called.
 */
export function createInbox<
  Message,
  Pool extends AnyPool = PgPool,
  Value = unknown,
  Published = unknown,
  Input = unknown,
>(options: InboxOptions<Message, Pool, Value, Published, Input>): UserInbox<Awaited<Value>, Input>;
/** Creates an inbox that has a schema and a handler for each type of message. */
export function createInbox<
  Types extends Schemas,
  Pool extends AnyPool = PgPool,
  Published = unknown,
>(options: TypedInboxOptions<Types, Pool, Published>): UserInbox<unknown, InputOf<Types>>;
export function createInbox(given: object): UserInbox {
  const options = given as AnyInboxOptions;
  const settings = settingsOf(options);
  const service = new Service(
    options,
    settings.storeFirst ? 0 : settings.timeoutMs,
    settings.holdsKeys,
  );
  const { observe } = service;
  watchPool(options.pool);

  const jobs = new Jobs(options);
  const context = { ...settings, options, jobs, observe };
  const keys = new HeldKeys();
  const inbox = userInbox(service.whole, context, settings.storeFirst);
  // Callers do not share a call of `handleBatch`, which could see only one's AsyncLocalStorage.
  const atOnce = settings.batched && !settings.storeFirst ? 1 : MAX_CALLERS;
  const limits = { ...inbox.limits, messages: Math.min(inbox.limits.messages, atOnce) };
  const lanes = service.share.size;
  const callers = new Callers({ ...inbox, limits, lanes, keys }, { clock, observe });
  // A lane that ends starts the next ones. They must not inherit a caller's async context, in which
  // slonik would refuse the pool if that caller had a transaction open.
  const submit = AsyncLocalStorage.bind(callers.submit.bind(callers));

  let lastRead: Promise<unknown> | undefined;
  const receive: UserInbox['receive'] = async (message, meta = {}) => {
    refuseInHandler(options.pool, 'receive()');
    // A message's key is unknown until it is decoded, so no call may overtake an earlier one here.
    const reading = Promise.all([inbox.decode([deliveryFrom('receive', message, meta)]), lastRead]);
    if (settings.keyed) lastRead = Promise.allSettled([reading]).then(() => undefined);
    const [[entry]] = await reading;
    await service.prepare();
    return receiveEntry(entry as Entry<Read>, submit);
  };

  const writer = new JoinedWriter(service);
  const enqueue: UserInbox['enqueue'] = (client, message, given) =>
    jobs.enqueue((write) => writer.write('enqueue', client, write), message, given);
  const cancel: UserInbox['cancel'] = (client, id) =>
    jobs.cancel((write) => writer.write('cancel', client, write), id);

  return service.expose({ receive, enqueue, cancel }, (abandon) =>
    inboxWork(service, { ...context, abandon }, keys),
  );
}
