import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import { setImmediate } from 'node:timers';
import { type Fresh, type Message, StoreError, type TraceContext } from '@acklast/core';
import type { AnyPool, Session, Transaction } from '@acklast/postgres';
import type { Choice } from '../library/choices.js';
import type { AnyInboxOptions } from '../library/types.js';
import { HandlerMisuseError, inspectable } from './failure.js';
import { JobCalls } from './job-calls.js';
import { NestedTransactions, type Sender } from './nested.js';
import { outboxMessage } from './publish.js';
import { Published } from './published.js';
import { Savepoint, type Sendable, sendable, type Thrown } from './savepoint.js';
import { type PlainKind, statementKind } from './statement-kind.js';
import type { Watch } from './watch.js';

/** The handler call that the running code belongs to, if any. */
export const currentScope = new AsyncLocalStorage<Scope>();

/** Throws if `call`, which opens its own transaction, is made inside a handler on `pool`. */
export function refuseInHandler(pool: AnyPool, call: string): void {
  const scope = currentScope.getStore();
  if (!scope?.forbids(pool)) return;
  throw scope.misuse(`${call} inside a handler on the same pool would escape its transaction`);
}

/** A StoreError is treated as an outage: the connection is closed, and nothing is recorded. */
function abandoned(): StoreError {
  return new StoreError('the inbox was stopped before the handler had finished');
}

type Wrapper = <T>(statement: Sendable<T>) => Sendable<T>;

/**
 * slonik refuses a query made from inside another slonik transaction, which the handler or its
 * caller may have open. The call's SAVEPOINT must still be sent, so it goes from the async context
 * in which the scope was created.
 */
function wrapperFor({ native, query }: Session['connection']): Wrapper {
  if (!('maybeOne' in native)) return (statement) => statement;
  const ownQuery = AsyncLocalStorage.bind(query);
  return (statement) => ({
    text: statement.text,
    async send({ before = [] }) {
      for (const { text, values } of before) await ownQuery(text, values);
      return statement.send({});
    },
  });
}

/** What one call of a handler is part of. */
export interface Call {
  readonly options: AnyInboxOptions;
  /** Its position in its transaction. */
  readonly place: number;
  /** The transaction's new messages. */
  readonly batch: Fresh<unknown>;
  /** The message that the call is for. Undefined with `handleBatch`. */
  readonly only?: Message | undefined;
  /** Whether its statements may be prepared. */
  readonly prepares: boolean;
  readonly watch: Watch;
}

/** The async context of a call that has begun, and how to settle its `run`. */
interface Running {
  readonly context: AsyncResource;
  resolve(failure: Thrown | undefined): void;
  reject(error: unknown): void;
}

/** One call of a handler. It sees every statement, and so knows if all the work was done. */
export class Scope {
  readonly tx: Transaction;
  readonly call: Call;
  readonly pool: AnyPool;
  readonly savepoint: Savepoint;
  readonly published = new Published(this);
  readonly jobs = new JobCalls(this);
  readonly nested = new NestedTransactions(this);
  /** What the handler has returned. */
  reply: unknown;
  /** The first refusal, park or delay that `handle` has asked for. */
  choice: Choice | undefined;
  readonly #asSent: Wrapper;
  #aborted: AbortController | undefined;
  /** After a timeout the call has ended, but its code may run on. */
  #codeRunning = true;
  #ended = false;
  #misuse: Thrown | undefined;
  #running!: Running;

  constructor(tx: Transaction, call: Call) {
    this.call = call;
    this.pool = call.options.pool;
    this.tx = tx;
    this.savepoint = new Savepoint(tx.session, call.place, call.prepares);
    this.#asSent = wrapperFor(tx.session.connection);
  }

  get signal(): AbortSignal {
    this.#aborted ??= new AbortController();
    return this.#aborted.signal;
  }

  get misused(): boolean {
    return this.#misuse !== undefined;
  }

  forbids(pool: AnyPool): boolean {
    return this.#codeRunning && pool === this.pool;
  }

  /** Fails the call even if the handler catches the returned error. */
  misuse(message: string): HandlerMisuseError {
    const error = new HandlerMisuseError(message);
    this.fail(error);
    return error;
  }

  /** Fails the call, whatever the handler does next. */
  fail(error: unknown): void {
    this.#misuse ??= { error };
  }

  /** As `misuse`, but as a rejection, which does not end the process if nobody awaits it. */
  reject(message: string): Promise<never> {
    const rejection = Promise.reject(this.misuse(message));
    rejection.catch(() => undefined);
    return rejection;
  }

  checkOpen(): void {
    if (this.#ended) throw new HandlerMisuseError('tx was used after its handler had ended');
  }

  /** Checks and sends a handler's statement. `tx.query` and `tx.client` use the default sender. */
  statement<T>(statement: Sendable<T>, sender: Sender = this): Promise<T> {
    if (this.#ended) return new Promise(() => this.checkOpen());
    if (typeof statement.text !== 'string') return this.reject('a query needs its SQL text');
    if (this.published.wouldBeLostBy(statement.text))
      return this.reject('a handler may not send RESET ALL after a publish and a savepoint');
    const kind = statementKind(statement.text);
    if (typeof kind !== 'string') return this.nested.control(kind, sender) as Promise<T>;
    this.nested.note(sender, kind);
    this.published.before(kind);
    return this.sendOwn(statement, kind);
  }

  /** Sends the library's own SQL among the handler's statements, with no checks. */
  send(text: string, kind: PlainKind, values?: readonly unknown[]): Promise<unknown> {
    return this.sendOwn(sendable(this.tx.session.connection, text, values), kind);
  }

  sendOwn<T>(statement: Sendable<T>, kind: PlainKind = 'ordinary'): Promise<T> {
    return this.savepoint.run(this.#asSent(statement), kind);
  }

  publish(value: unknown, options: object, trace: TraceContext | undefined): string {
    this.checkOpen();
    try {
      const message = outboxMessage(this.tx.outbox.nextId(), value, options, trace);
      this.published.add(message);
      this.nested.note(undefined, 'ordinary');
      return message.id;
    } catch (error) {
      this.fail(error);
      throw error;
    }
  }

  /**
   * Calls the handler, and returns its failure, if any. It rejects if the handler is not to blame:
   * the call lost a deadlock or was abandoned, or the server is silent.
   */
  run(handler: () => unknown): Promise<Thrown | undefined> {
    return new Promise((resolve, reject) => {
      if (this.call.watch.isAbandoned) return reject(abandoned());
      // In a context of its own, the handler's `enterWith` cannot reach the next call.
      const context = new AsyncResource('acklast');
      this.#running = { context, resolve, reject };
      this.call.watch.start(this);
      context.runInAsyncScope(() => currentScope.run(this, () => this.#call(handler)));
    });
  }

  async #call(handler: () => unknown): Promise<void> {
    try {
      try {
        // An ORM's query runs when it is awaited, so a returned query must be awaited in the scope.
        this.reply = await handler();
      } finally {
        while (this.jobs.running) await this.jobs.running;
      }
      // An ORM sends an unawaited query a few promises later.
      if (this.savepoint.unanswered > 0) this.#awaitStrays();
      else setImmediate(() => this.#awaitStrays());
    } catch (error) {
      this.#codeRunning = false;
      this.#end({ error: inspectable(error) });
    }
  }

  /** Unawaited queries are left to finish, since an unhandled rejection would end the process. */
  #awaitStrays(): void {
    if (this.savepoint.unanswered > 0) {
      this.misuse('the handler returned while a query was running; await every query');
      void this.savepoint.answered().then(() => setImmediate(() => this.#awaitStrays()));
      return;
    }
    this.#codeRunning = false;
    this.#end();
  }

  #end(thrown?: Thrown): void {
    if (this.#ended) return;
    this.#ended = true;
    const { resolve, reject } = this.#running;
    const { savepoint } = this;
    const unfinished = this.nested.close();
    const conclude = (): void => {
      const failure = this.#misuse ?? thrown ?? savepoint.failed ?? unfinished;
      if (failure && savepoint.contention) reject(savepoint.contention);
      else resolve(failure);
    };
    if (this.call.watch.isAbandoned) {
      reject(abandoned());
      return;
    }
    const lastReply = savepoint.close();
    if (lastReply) lastReply.then(conclude, reject);
    else conclude();
  }

  timeOut(ms: number): void {
    const cause = this.nested.isWaiting
      ? ', while one nested transaction waited for another; open an inner one on the outer one'
      : '';
    this.#abort(new Error(`the handler timed out after ${ms} ms${cause}`));
  }

  abandon(): void {
    this.#abort(abandoned());
  }

  #abort(error: Error): void {
    if (this.#ended) return;
    this.#end({ error });
    this.#aborted ??= new AbortController();
    this.#running.context.runInAsyncScope(() => this.#aborted?.abort(error));
  }

  /** Keeps the call's work. Only a call that has set savepoints has anything to wait for. */
  keep(): Promise<void> | undefined {
    if (this.savepoint.hasInner) return this.#keepAfterSavepoints();
    for (const message of this.published.standing) this.tx.outbox.add(message);
    return undefined;
  }

  async #keepAfterSavepoints(): Promise<void> {
    await this.published.dropUndone();
    for (const message of this.published.standing) this.tx.outbox.add(message);
    // Otherwise a later call could roll back to one of this call's savepoints.
    await this.savepoint.release();
  }
}
