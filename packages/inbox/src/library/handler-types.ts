import type { Route } from '@acklast/core';
import type { AnyPool } from '@acklast/postgres';
import type { Pool as PgPool, PoolClient } from 'pg';

/** The methods of a slonik pool that run one query. */
export const SLONIK_QUERIES = [
  'any',
  'anyFirst',
  'exists',
  'many',
  'manyFirst',
  'maybeOne',
  'maybeOneFirst',
  'one',
  'oneFirst',
  'query',
  'record',
] as const;

/** The type of `tx.client`: a pg client, or slonik's query methods, to match the pool. */
export type ClientOf<Pool extends AnyPool> = Pool extends { maybeOne: unknown }
  ? Pick<Pool, keyof Pool & ((typeof SLONIK_QUERIES)[number] | 'transaction')>
  : PoolClient;

/** A message's metadata. It is kept with a stored or parked message, so a retry sees the same. */
export interface Meta {
  /** The key that the broker delivered, or that `receive` or `enqueue` was given. */
  readonly key: string | undefined;
  /** The headers as text, under their names as sent. */
  readonly headers: Readonly<Record<string, string | undefined>>;
  /** The producer's ID for the message, if it gave one. */
  readonly messageId: string | undefined;
  /** The topic, queue or subject. After `receive` or `enqueue`, it is the inbox's name. */
  readonly source: string;
  /** Milliseconds since 1970. */
  readonly timestamp: number | undefined;
  /** The message's own subject or routing key. */
  readonly subject: string | undefined;
  /** Its position in the broker's log, such as `partition:offset`. */
  readonly position: string | undefined;
}

export interface PublishOptions extends Route {
  /** Messages with the same key are sent in the order of their commits. Default: none. */
  readonly key?: string | undefined;
  /** Headers to send with the message. Each value is a string on one line. */
  readonly headers?: Readonly<Record<string, string | undefined>> | undefined;
}

/** A message that is published with the refusal, although the handler's work is undone. */
export interface RefusalOptions<Published = unknown> extends PublishOptions {
  readonly publish: Published;
}

export type MessageId = string | number | bigint;

type Header = string | Uint8Array | readonly string[] | null | undefined;

/** The message's metadata, which hooks and handlers get in `meta`. Bytes become text. */
export interface ReceiveOptions {
  readonly key?: string | Uint8Array | undefined;
  readonly headers?:
    | Readonly<Record<string, Header>>
    | Iterable<readonly [string, Header]>
    | undefined;
  readonly messageId?: string | Uint8Array | undefined;
}

/** A message as its schema takes it, or as text or bytes. */
export type Enqueueable<Input> = Input | string | Uint8Array;

export interface EnqueueOptions extends ReceiveOptions {
  /** Makes the message a timer, due at this time. A timer does not block its key. Default: now. */
  readonly at?: Date | undefined;
}

export interface EnqueueResult {
  readonly id: string;
  /**
   * `stored` means that the ID was new. `replaced` means that the message took the place of a timer
   * that was not due yet. Under any other known ID, the message is a `duplicate`, or a `conflict`
   * if its content differs. A conflict is parked.
   */
  readonly status: 'stored' | 'replaced' | 'duplicate' | 'conflict';
}

/** The transaction that also records the message's ID. It is unusable once the handler ends. */
export interface HandlerTransaction<
  Pool extends AnyPool = PgPool,
  Published = unknown,
  Input = unknown,
> {
  /** Runs SQL with `$1` placeholders. BEGIN starts a nested transaction, as a savepoint. */
  query<Row = Record<string, unknown>>(
    text: string,
    values?: readonly unknown[],
  ): Promise<{ readonly rows: readonly Row[]; readonly rowCount: number | null }>;
  /** The same transaction as a pg or slonik client, for an ORM or slonik's `sql` tag. */
  readonly client: ClientOf<Pool>;
  /**
   * Publishes `value` as JSON, at least once, if the handler's work commits. Returns the message's
   * ID, which is the same on every resend.
   */
  publish(value: Published, options?: PublishOptions): string;
  /** Adds a job to this inbox, or with `at` a timer, if the handler's work commits. */
  enqueue(message: Enqueueable<Input>, options?: EnqueueOptions): Promise<EnqueueResult>;
  /**
   * Removes a stored message or a timer, if the handler's work commits. Resolves to false if the
   * message has been handled or is unknown.
   */
  cancel(id: MessageId): Promise<boolean>;
  /** Aborts when the handler times out, or when `stop` has waited `stopTimeoutMs` for it. */
  readonly signal: AbortSignal;
}

/** The `tx` of `handle`. `Published` is what `publish` takes, and `Input` what `enqueue` takes. */
export interface MessageTransaction<
  Pool extends AnyPool = PgPool,
  Published = unknown,
  Input = unknown,
> extends HandlerTransaction<Pool, Published, Input> {
  /** The ID that is recorded for the message: its own, or a new one from an operator's retry. */
  readonly eventId: string;
  readonly meta: Meta;
  /** Ends the handler, undoes its writes and stores the refusal as the message's final outcome. */
  refuse(reason: string, detail?: unknown, options?: RefusalOptions<Published>): never;
  /** Ends the handler, undoes its writes and keeps the message for an operator. */
  park(reason: string): never;
  /**
   * Ends the handler, undoes its writes and runs it again after `delayMs`, up to a year. That uses
   * no try, but later messages with the same key wait meanwhile.
   */
  retryAfter(delayMs: number, reason?: string): never;
}

/**
 * The `tx` of `handleBatch`. `refuse`, `park` and `retryAfter` do not end the call. But if it has
 * used any, its writes are undone when it returns, and it runs again with the other messages.
 */
export interface BatchTransaction<
  Message,
  Pool extends AnyPool = PgPool,
  Published = unknown,
  Input = unknown,
> extends HandlerTransaction<Pool, Published, Input> {
  /** The metadata of one of the batch's messages. */
  metaOf(message: Message): Meta;
  /** Stores the refusal as this message's final outcome. */
  refuse(
    message: Message,
    reason: string,
    detail?: unknown,
    options?: RefusalOptions<Published>,
  ): void;
  /** Keeps this message for an operator. */
  park(message: Message, reason: string): void;
  /** Handles this message again after `delayMs`, up to a year. That uses no try. */
  retryAfter(message: Message, delayMs: number, reason?: string): void;
}
