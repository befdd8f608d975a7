import { AsyncLocalStorage } from 'node:async_hooks';
import type { Fresh, Message, TraceContext } from '@acklast/core';
import type { AnyPool, Session, Transaction } from '@acklast/postgres';
import type { Choice } from '../library/choices.js';
import type { AnyInboxOptions } from '../library/types.js';
import { HandlerMisuseError } from './failure.js';
import { JobCalls } from './job-calls.js';
import { Lifetime } from './lifetime.js';
import { NestedTransactions, type Sender } from './nested.js';
import { outboxMessage } from './publish.js';
import { Published } from './published.js';
import { Savepoint, type Sendable, sendable } from './savepoint.js';
import { type PlainKind, statementKind } from './statement-kind.js';
import type { Watch } from './watch.js';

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

/** One call of a handler. It sees every statement, and so knows if all the work was done. */
export class Scope {
  readonly tx: Transaction;
  readonly call: Call;
  readonly pool: AnyPool;
  readonly savepoint: Savepoint;
  readonly published = new Published(this);
  readonly jobs = new JobCalls(this);
  readonly nested = new NestedTransactions(this);
  readonly lifetime = new Lifetime(this);
  /** What the handler has returned. */
  reply: unknown;
  /** The first refusal, park or delay that `handle` has asked for. */
  choice: Choice | undefined;
  readonly #asSent: Wrapper;

  constructor(tx: Transaction, call: Call) {
    this.call = call;
    this.pool = call.options.pool;
    this.tx = tx;
    this.savepoint = new Savepoint(tx.session, call.place, call.prepares);
    this.#asSent = wrapperFor(tx.session.connection);
  }

  /** Fails the call even if the handler catches the returned error. */
  misuse(message: string): HandlerMisuseError {
    const error = new HandlerMisuseError(message);
    this.lifetime.fail(error);
    return error;
  }

  /** As `misuse`, but as a rejection, which does not end the process if nobody awaits it. */
  reject(message: string): Promise<never> {
    const rejection = Promise.reject(this.misuse(message));
    rejection.catch(() => undefined);
    return rejection;
  }

  /** Checks and sends a handler's statement. `tx.query` and `tx.client` use the default sender. */
  statement<T>(statement: Sendable<T>, sender: Sender = this): Promise<T> {
    if (this.lifetime.hasEnded) return new Promise(() => this.lifetime.checkOpen());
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
    this.lifetime.checkOpen();
    try {
      const message = outboxMessage(this.tx.outbox.nextId(), value, options, trace);
      this.published.add(message);
      this.nested.note(undefined, 'ordinary');
      return message.id;
    } catch (error) {
      this.lifetime.fail(error);
      throw error;
    }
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
