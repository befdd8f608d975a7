import { type Handler, type Inbox, type Message, STORED } from '@acklast/core';
import {
  type Database,
  DEFAULT_TIMEOUT_MS,
  digestOf,
  INBOX_SCHEMA,
  Store,
  sql,
  Transaction,
} from '@acklast/postgres';
import { decoderOf, type Read } from './decode.js';
import { type HandlerContext, TRANSACTION_MS, userHandler } from './handlers.js';
import { BULK_MESSAGES } from './settings.js';

const BATCH_BYTES = 4 * 1024 * 1024;
/** The store's own statements get at least this long, however short the handler's timeout. */
const MIN_STATEMENT_MS = 2000;

const storingHandler: Handler<Read, Transaction> = {
  handle: async (messages) => ({ results: messages.map(() => STORED) }),
};

class DigestTransaction extends Transaction {
  override contentOf({ id, content }: Message): string {
    return digestOf(id, content);
  }
}

/** An inbox whose transactions run the user's handler, or with `isStoring` only store messages. */
export function userInbox(
  database: Database,
  context: HandlerContext,
  isStoring: boolean,
  source?: string,
): Inbox<Read> {
  const { name, keepContent } = context.options;
  const timeoutMs = isStoring ? DEFAULT_TIMEOUT_MS : Math.max(context.timeoutMs, MIN_STATEMENT_MS);
  const store = new Store({
    database,
    schema: INBOX_SCHEMA,
    name,
    timeoutMs,
    settings: sql`set_config('statement_timeout', ${String(timeoutMs)}, true)`,
    begin: (opening) => new (keepContent ? Transaction : DigestTransaction)(opening),
    isShared: true,
  });
  const limits = {
    messages: isStoring ? BULK_MESSAGES : context.batchSize,
    bytes: BATCH_BYTES,
    weight: Infinity,
  };
  return {
    limits: isStoring || context.batched ? limits : { ...limits, ms: TRANSACTION_MS },
    decode: decoderOf(context.options, source),
    // A user's handler may call other services, so IDs are always looked up before it runs.
    settle: (entries, attempt = { behind: [], isContended: false, hasCalled: false }) =>
      store.settle(isStoring ? storingHandler : userHandler(context, attempt), entries),
  };
}
