import {
  describeError,
  nameFlaw,
  type Observer,
  type RetryPolicy,
  refuseUnknownOptions,
  SettingsError,
} from '@acklast/core';
import type { AnyPool } from '@acklast/postgres';
import type { InboxOptions } from './types.js';

export interface InboxSettings {
  readonly storeFirst: boolean;
  /** Whether the handler takes many messages in one call. */
  readonly batched: boolean;
  /** Whether messages have an order key. */
  readonly keyed: boolean;
  /** Whether slow calls of a direct handler may run at once. Without a key, only if that is asked for. */
  readonly sideBySide: boolean;
  readonly retry: RetryPolicy;
  readonly timeoutMs: number;
  readonly leaseMs: number;
  readonly concurrency: number;
  /** The size of the pool. */
  readonly connections: number;
  readonly batchSize: number;
  readonly observe: Observer;
}

/** Each message has a savepoint, and past 64 in one transaction PostgreSQL slows every session. */
const MESSAGES_PER_TRANSACTION = 60;
export const BULK_MESSAGES = 5000;
/** Each holds a slot in the server's shared lock table until the commit. */
const MAX_SAVEPOINTS = 1000;
const MAX_BATCH_MESSAGES = 100_000;
const USUAL_POOL_SIZE = 10;
const A_DAY_MS = 24 * 60 * 60 * 1000;

/** The ledger may come to share the schema. */
const RESERVED_NAME = 'stock';

const OPTIONS: readonly (keyof InboxOptions<unknown>)[] = [
  'name',
  'pool',
  'schema',
  'id',
  'handle',
  'handleBatch',
  'source',
  'publisher',
  'content',
  'key',
  'mode',
  'retry',
  'timeoutMs',
  'leaseMs',
  'concurrency',
  'batchSize',
  'observe',
  'databaseSchema',
  'migrate',
];
const RETRY_OPTIONS: readonly (keyof RetryPolicy)[] = ['maxTries', 'firstDelayMs', 'maxDelayMs'];

export function settingsOf<Message, Pool extends AnyPool>(
  options: InboxOptions<Message, Pool>,
): InboxSettings {
  refuseUnknownOptions('createInbox', options, OPTIONS);
  const { name, mode = 'direct', retry = {} } = options;
  refuseUnknownOptions("createInbox's retry", retry, RETRY_OPTIONS);
  const problem = problemWith(options);
  if (problem) throw new SettingsError(`createInbox: ${problem}`);

  checkPool('createInbox', options.pool);
  const connections = sizeOf(options.pool);
  const storeFirst = mode === 'store-first';
  return {
    storeFirst,
    connections,
    batched: !options.handle,
    keyed: options.key !== undefined,
    sideBySide:
      !storeFirst && !!options.handle && (options.concurrency ?? (options.key ? 2 : 1)) > 1,
    retry: {
      maxTries: count('retry.maxTries', retry.maxTries, 8),
      firstDelayMs: count('retry.firstDelayMs', retry.firstDelayMs, 1000),
      maxDelayMs: count('retry.maxDelayMs', retry.maxDelayMs, 300_000),
    },
    timeoutMs: count('timeoutMs', options.timeoutMs, storeFirst ? 600_000 : 30_000),
    leaseMs: count('leaseMs', options.leaseMs, 30_000),
    concurrency: count(
      'concurrency',
      options.concurrency,
      Math.max(1, Math.min(4, connections - 2)),
      // Lease renewals need a connection that no handler holds.
      Math.max(1, connections - 1),
    ),
    batchSize: options.handle
      ? count('batchSize', options.batchSize, MESSAGES_PER_TRANSACTION, MAX_SAVEPOINTS)
      : count('batchSize', options.batchSize, BULK_MESSAGES, MAX_BATCH_MESSAGES),
    observe: options.observe ?? warnOnConsole(name),
  };
}

function count(option: string, value: number | undefined, usual: number, max = A_DAY_MS): number {
  if (value === undefined) return usual;
  if (Number.isInteger(value) && value > 0 && value <= max) return value;
  const why = option === 'concurrency' ? ': it must stay below the size of the pool' : '';
  throw new SettingsError(
    `createInbox: ${option} must be an integer from 1 to ${max}, not ${value}${why}`,
  );
}

export function checkPool(owner: string, pool: unknown): void {
  if (typeof pool === 'object' && pool && ('maybeOne' in pool || 'totalCount' in pool)) return;
  throw new SettingsError(`${owner}: pool must be a pg Pool or a slonik pool`);
}

function sizeOf(pool: AnyPool): number {
  const size = 'maybeOne' in pool ? pool.configuration.maximumPoolSize : pool.options.max;
  return size ?? USUAL_POOL_SIZE;
}

function problemWith<Message, Pool extends AnyPool>(
  options: InboxOptions<Message, Pool>,
): string | undefined {
  const { name, source, publisher, schema, id, mode = 'direct', handle, handleBatch } = options;
  const flaw = typeof name === 'string' ? nameFlaw(name)?.detail : 'is missing';
  if (flaw) return `name ${flaw}`;
  if (name === RESERVED_NAME) return `the name "${name}" is the ledger's; choose another`;
  if (!schema?.['~standard']) return "schema must be a Standard Schema, such as zod's or valibot's";
  if (typeof id !== 'function') return "id must be a function that returns the message's ID";
  if (!handle === !handleBatch) return 'give one of handle and handleBatch';
  for (const option of ['handle', 'handleBatch', 'content', 'key', 'observe'] as const) {
    if (options[option] && typeof options[option] !== 'function')
      return `${option} must be a function`;
  }
  if (source && !source.open) return 'source must be a Source, such as kafkaSource() returns';
  if (publisher && !publisher.publish) {
    return 'publisher must be a Publisher, such as kafkaPublisher() returns';
  }
  if (typeof (options.migrate ?? true) !== 'boolean') return 'migrate must be true or false';
  if (mode !== 'direct' && mode !== 'store-first') return 'mode must be "direct" or "store-first"';
  return undefined;
}

function warnOnConsole(name: string): Observer {
  // As JSON, so that a message's text cannot pass for another log line or drive the terminal.
  const warn = (message: string, details?: object): void =>
    console.warn(JSON.stringify({ acklast: name, message, ...details }));
  return (observation) => {
    if (observation.type === 'warning') {
      const { message, details, error } = observation;
      warn(message, { ...details, stack: error instanceof Error ? error.stack : undefined });
    }
    if (observation.type === 'fault')
      warn(describeError(observation.error), { part: observation.part });
    if (observation.type !== 'settled') return;
    const { 0: first, length } = observation.batch.parked;
    if (first)
      warn(`parked ${length}`, { eventId: first.id, reason: first.reason, detail: first.detail });
  };
}
