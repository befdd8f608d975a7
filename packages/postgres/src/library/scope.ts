import { AsyncLocalStorage } from 'node:async_hooks';
import type { OutboxMessage, TraceContext } from '@acklast/core';
import { systemClock, within } from '../clock.js';
import { passingFault } from '../database/faults.js';
import type { AnyPool } from '../database/port.js';
import { sql } from '../database/sql.js';
import type { Transaction } from '../inbox/transaction.js';
import { statementKind } from './statement-kind.js';

/** A handler did something that could part its writes from its mark. */
export class HandlerMisuseError extends Error {
  override readonly name = 'HandlerMisuseError';
}

/** The handler call that the running code belongs to, if any. */
export const currentScope = new AsyncLocalStorage<Scope>();

/** slonik throws these about a result, after a statement that succeeded. */
const ABOUT_THE_RESULT = /^(NotFound|DataIntegrity|SchemaValidation)Error$/;

const SAVEPOINT = sql`SAVEPOINT acklast_handler`;
const REWIND = sql`ROLLBACK TO SAVEPOINT acklast_handler`;

type Thrown = { readonly error: unknown };

/** One call of a handler. It sees every statement, and so knows whether all of the work was done. */
export class Scope {
  readonly pool: AnyPool;
  readonly tx: Transaction;
  readonly #published: OutboxMessage[] = [];
  #timeout: AbortController | undefined;
  #queue: Promise<unknown> | undefined;
  #unanswered = 0;
  #phase: 'running' | 'returned' | 'ended' = 'running';
  /** The first failed statement that no ROLLBACK TO has undone. */
  #failed: Thrown | undefined;
  #misuse: Thrown | undefined;

  constructor(pool: AnyPool, tx: Transaction) {
    this.pool = pool;
    this.tx = tx;
  }

  get ended(): boolean {
    return this.#phase === 'ended';
  }

  get signal(): AbortSignal {
    this.#timeout ??= new AbortController();
    return this.#timeout.signal;
  }

  /** Fails the call even if the handler catches the returned error. */
  misuse(message: string): HandlerMisuseError {
    const error = new HandlerMisuseError(message);
    this.#misuse ??= { error };
    return error;
  }

  checkOpen(): void {
    if (this.ended) throw new HandlerMisuseError('tx was used after its handler had ended');
  }

  /** Runs one of the handler's statements, after those before it. */
  statement<T>(text: unknown, send: () => Promise<T>): Promise<T> {
    if (this.ended) return new Promise(() => this.checkOpen());
    const result = this.#enqueue(text, send);
    // The call fails for it, so an unawaited rejection need not end the process as well.
    result.catch(() => undefined);
    return result;
  }

  async #enqueue<T>(text: unknown, send: () => Promise<T>): Promise<T> {
    if (this.#phase === 'returned') throw this.#unawaited();
    if (typeof text !== 'string')
      throw this.misuse('tx takes only SQL text, and returns a promise');
    const kind = statementKind(text);
    if (kind === 'controls') {
      throw this.misuse(
        'a handler may not send BEGIN, COMMIT or ROLLBACK, or open an ORM transaction: ' +
          'it already runs in the one that marks its message',
      );
    }
    this.#unanswered++;
    const reply = (this.#queue ?? this.tx.session.run(SAVEPOINT)).then(send);
    this.#queue = reply.then(
      () => {
        this.#unanswered--;
        if (kind === 'rewinds') this.#failed = undefined;
      },
      (error: unknown) => {
        this.#unanswered--;
        if (!(error instanceof Error && ABOUT_THE_RESULT.test(error.name)))
          this.#failed ??= { error };
      },
    );
    return reply;
  }

  #unawaited(): HandlerMisuseError {
    return this.misuse('the handler returned while a query was running; await every query');
  }

  publish(value: unknown, key: string | undefined, trace: TraceContext | undefined): string {
    this.checkOpen();
    try {
      const message = outboxMessage(this.tx.outbox.nextId(), value, key, trace);
      this.#published.push(message);
      return message.id;
    } catch (error) {
      this.#misuse ??= { error };
      throw error;
    }
  }

  /** Calls the handler, and returns why its work does not count, if it does not. */
  async run(handler: () => unknown, timeoutMs: number): Promise<Thrown | undefined> {
    let thrown: Thrown | undefined;
    try {
      await within(
        timeoutMs,
        currentScope.run(this, async () => handler()),
        () => {
          const error = new Error(`the handler timed out after ${timeoutMs} ms`);
          this.#timeout ??= new AbortController();
          this.#timeout.abort(error);
          return error;
        },
      );
      this.#phase = 'returned';
      if (this.#unanswered > 0) this.#unawaited();
      // An ORM sends an unawaited query a few promises later.
      await systemClock.turn();
    } catch (error) {
      thrown = { error };
    }
    this.#phase = 'ended';
    if (this.#unanswered > 0 && this.#queue) await this.tx.session.answer(this.#queue);

    const fault = this.#failed && passingFault(this.#failed.error);
    if (fault) throw fault;
    return this.#misuse ?? thrown ?? this.#failed;
  }

  get misused(): boolean {
    return this.#misuse !== undefined;
  }

  keep(): void {
    for (const message of this.#published) this.tx.outbox.add(message);
  }

  /** Rejects with a StoreError if it was the connection that failed, so that no try is used up. */
  async undo(): Promise<void> {
    if (this.#queue) await this.tx.session.run(REWIND);
  }
}

/** Leaves room for headers within the 1 MiB that brokers take by default. */
const MAX_PUBLISH_BYTES = 1000 * 1000;
const MAX_KEY_BYTES = 1024;

/** A message that no broker takes would hold up the outbox for ever, so it fails its handler. */
function outboxMessage(
  id: string,
  value: unknown,
  key: unknown,
  trace: TraceContext | undefined,
): OutboxMessage {
  const payload: string | undefined = JSON.stringify(value);
  if (payload === undefined) throw new TypeError('tx.publish needs a JSON value');
  if (Buffer.byteLength(payload) > MAX_PUBLISH_BYTES) {
    throw new RangeError(`tx.publish takes at most ${MAX_PUBLISH_BYTES} bytes of JSON`);
  }
  if (key !== undefined && (typeof key !== 'string' || Buffer.byteLength(key) > MAX_KEY_BYTES)) {
    throw new TypeError(`a tx.publish key is a string of at most ${MAX_KEY_BYTES} bytes`);
  }
  return { id, key: key?.toWellFormed(), payload, trace };
}
