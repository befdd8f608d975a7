import type { Observer, Publisher, RetryPolicy, Source } from '@acklast/core';
import type { AnyPool } from '@acklast/postgres';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { PoolClient } from 'pg';

/** The methods of a slonik pool that run one query. */
type SlonikQuery =
  `${'any' | 'many' | 'maybeOne' | 'one'}${'' | 'First'}` | 'exists' | 'query' | 'record';

/** The handler's connection, in the pool's own dialect. */
export type ClientOf<Pool extends AnyPool> = Pool extends { maybeOne: unknown }
  ? Pick<Pool, keyof Pool & SlonikQuery>
  : PoolClient;

/** The transaction that will also mark the message. It throws once the handler has ended. */
export interface HandlerTransaction<Pool extends AnyPool = AnyPool> {
  /** Runs SQL with `$1` placeholders. BEGIN, COMMIT and ROLLBACK are rejected; savepoints are not. */
  query<Row = Record<string, unknown>>(
    text: string,
    values?: readonly unknown[],
  ): Promise<{ readonly rows: readonly Row[]; readonly rowCount: number | null }>;
  /** For an ORM or slonik's `sql` tag. It has the same guards as `query`. */
  readonly client: ClientOf<Pool>;
  /** Publishes `value` as JSON, at least once, if the handler's work commits. Returns its stable ID. */
  publish(value: unknown, options?: { readonly key?: string | undefined }): string;
  /** Aborts when the handler times out. */
  readonly signal: AbortSignal;
}

export interface MessageTransaction<Pool extends AnyPool = AnyPool>
  extends HandlerTransaction<Pool> {
  /** The ID that the message is marked under. It differs from its own after a retry under a new ID. */
  readonly eventId: string;
  /** Ends the handler, undoes its writes and stores the refusal as the message's final outcome. */
  refuse(reason: string, detail?: unknown): never;
}

export interface BatchTransaction<Message, Pool extends AnyPool = AnyPool>
  extends HandlerTransaction<Pool> {
  /** Refuses one message. This call's writes are undone, and the handler is called with the rest. */
  refuse(message: Message, reason: string, detail?: unknown): void;
}

interface CommonOptions<Message, Pool extends AnyPool> {
  /** Inboxes that share a database each have their own IDs. Also the default consumer group. */
  readonly name: string;
  readonly pool: Pool;
  /** Leave it out for an inbox that is only given messages through `receive`. */
  readonly source?: Source | undefined;
  /** Checks the message's JSON. What has issues is parked as `invalid`; a rejection is tried again. */
  readonly schema: StandardSchemaV1<unknown, Message>;
  /** At most 256 bytes. */
  readonly id: (message: Message) => string | number | bigint;
  /** What must be equal for a repeated ID to be a duplicate. Default: the whole JSON as sent. */
  readonly content?: ((message: Message) => unknown) | undefined;
  /** Messages with one key are handled in order: across workers, and while one waits for another try. */
  readonly key?: ((message: Message) => string | number | bigint | null | undefined) | undefined;
  /** Where `run` sends what handlers publish. */
  readonly publisher?: Publisher | undefined;
  /** `store-first` acknowledges a message once it is stored, and handles it afterwards. Default: `direct`. */
  readonly mode?: 'direct' | 'store-first' | undefined;
  /** Default: 8 tries, 1 s before the second, doubling up to 5 min. */
  readonly retry?: Partial<RetryPolicy> | undefined;
  /** For one call of the handler. Default: 30 s, or 10 min in store-first mode. */
  readonly timeoutMs?: number | undefined;
  /** How long a stored message stays with a worker that has stopped renewing. Default: 30 s. */
  readonly leaseMs?: number | undefined;
  /** How many calls of a slow handler, or calls on stored messages, run at once. Default: 4. */
  readonly concurrency?: number | undefined;
  /** The most messages in one transaction. Default: 60, or 5,000 with `handleBatch`. */
  readonly batchSize?: number | undefined;
  /** The PostgreSQL schema for acklast's tables. Default: `acklast`. */
  readonly databaseSchema?: string | undefined;
  /** Whether to create and upgrade those tables. If not, a migration that is due is an error. Default: true. */
  readonly migrate?: boolean | undefined;
  /** Default: faults, failed tries and parked messages go to `console.warn`. */
  readonly observe?: Observer | undefined;
}

export type InboxOptions<Message, Pool extends AnyPool = AnyPool> = CommonOptions<Message, Pool> &
  (
    | {
        readonly handle: (message: Message, tx: MessageTransaction<Pool>) => unknown;
        readonly handleBatch?: undefined;
      }
    | {
        readonly handleBatch: (
          messages: readonly Message[],
          tx: BatchTransaction<Message, Pool>,
        ) => unknown;
        readonly handle?: undefined;
      }
  );

export type StoredOutcome =
  | { readonly outcome: 'applied' }
  | { readonly outcome: 'refused'; readonly reason: string; readonly detail: unknown }
  /** Stored but not handled yet, or parked as `handler_failed`. */
  | { readonly outcome: 'pending' };

export type ReceiveResult =
  | { readonly status: 'applied' }
  | { readonly status: 'refused'; readonly reason: string; readonly detail: unknown }
  | ({ readonly status: 'duplicate' } & StoredOutcome)
  /** The ID was first used with other content. This message is parked. */
  | { readonly status: 'conflict'; readonly detail: string }
  /** Stored for `run` to handle: in store-first mode, or behind an earlier message with its key. */
  | { readonly status: 'received' };

export interface InboxRunOptions {
  /** Stops the inbox as `stop` does. */
  readonly signal?: AbortSignal | undefined;
  /** Return once nothing is unread, unacknowledged, stored for later or left in the outbox. */
  readonly untilIdle?: boolean | undefined;
}

export interface UserInbox {
  /**
   * Consumes the source, retries stored messages and relays the outbox, until stopped. It waits out
   * any outage, and rejects only on a wrong setting or when a stop had to abandon work.
   */
  run(options?: InboxRunOptions): Promise<void>;
  /** Finishes the work in hand, for 20 s at most, and resolves when `run` has ended. */
  stop(): Promise<void>;
  /**
   * Handles one message with no broker: a JSON value, or JSON as text or bytes. If the handler
   * throws, nothing is stored and its error is rethrown. So is an InvalidMessageError.
   */
  receive(message: unknown): Promise<ReceiveResult>;
}
