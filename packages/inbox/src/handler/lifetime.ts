import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import { setImmediate } from 'node:timers';
import { StoreError } from '@acklast/core';
import type { AnyPool } from '@acklast/postgres';
import { HandlerMisuseError, inspectable } from './failure.js';
import type { Thrown } from './savepoint.js';
import type { Scope } from './scope.js';

/** The handler call that the running code belongs to, if any. */
export const currentScope = new AsyncLocalStorage<Scope>();

/** Throws if `call`, which opens its own transaction, is made inside a handler on `pool`. */
export function refuseInHandler(pool: AnyPool, call: string): void {
  const scope = currentScope.getStore();
  if (!scope?.lifetime.forbids(pool)) return;
  throw scope.misuse(`${call} inside a handler on the same pool would escape its transaction`);
}

/** A StoreError is treated as an outage: the connection is closed, and nothing is recorded. */
function abandoned(): StoreError {
  return new StoreError('the inbox was stopped before the handler had finished');
}

/** The async context of a call that has begun, and how to settle its `run`. */
interface Running {
  readonly context: AsyncResource;
  resolve(failure: Thrown | undefined): void;
  reject(error: unknown): void;
}

/** How a call begins and ends: it returns, throws, times out or is abandoned. */
export class Lifetime {
  readonly #scope: Scope;
  #aborted: AbortController | undefined;
  /** After a timeout the call has ended, but its code may run on. */
  #codeRunning = true;
  #ended = false;
  #misuse: Thrown | undefined;
  #running!: Running;

  constructor(scope: Scope) {
    this.#scope = scope;
  }

  get hasEnded(): boolean {
    return this.#ended;
  }

  get signal(): AbortSignal {
    this.#aborted ??= new AbortController();
    return this.#aborted.signal;
  }

  get misused(): boolean {
    return this.#misuse !== undefined;
  }

  forbids(pool: AnyPool): boolean {
    return this.#codeRunning && pool === this.#scope.pool;
  }

  /** Fails the call, whatever the handler does next. */
  fail(error: unknown): void {
    this.#misuse ??= { error };
  }

  checkOpen(): void {
    if (this.#ended) throw new HandlerMisuseError('tx was used after its handler had ended');
  }

  /**
   * Calls the handler, and returns its failure, if any. It rejects if the handler is not to blame:
   * the call lost a deadlock or was abandoned, or the server is silent.
   */
  run(handler: () => unknown): Promise<Thrown | undefined> {
    return new Promise((resolve, reject) => {
      if (this.#scope.call.watch.isAbandoned) return reject(abandoned());
      // In a context of its own, the handler's `enterWith` cannot reach the next call.
      const context = new AsyncResource('acklast');
      this.#running = { context, resolve, reject };
      this.#scope.call.watch.start(this);
      context.runInAsyncScope(() => currentScope.run(this.#scope, () => this.#call(handler)));
    });
  }

  async #call(handler: () => unknown): Promise<void> {
    try {
      try {
        // An ORM's query runs when it is awaited, so a returned query must be awaited in the scope.
        this.#scope.reply = await handler();
      } finally {
        while (this.#scope.jobs.running) await this.#scope.jobs.running;
      }
      // An ORM sends an unawaited query a few promises later.
      if (this.#scope.savepoint.unanswered > 0) this.#awaitStrays();
      else setImmediate(() => this.#awaitStrays());
    } catch (error) {
      this.#codeRunning = false;
      this.#end({ error: inspectable(error) });
    }
  }

  /** Unawaited queries are left to finish, since an unhandled rejection would end the process. */
  #awaitStrays(): void {
    if (this.#scope.savepoint.unanswered > 0) {
      this.#scope.misuse('the handler returned while a query was running; await every query');
      void this.#scope.savepoint.answered().then(() => setImmediate(() => this.#awaitStrays()));
      return;
    }
    this.#codeRunning = false;
    this.#end();
  }

  #end(thrown?: Thrown): void {
    if (this.#ended) return;
    this.#ended = true;
    const { resolve, reject } = this.#running;
    const { savepoint } = this.#scope;
    const unfinished = this.#scope.nested.close();
    const conclude = (): void => {
      const failure = this.#misuse ?? thrown ?? savepoint.failed ?? unfinished;
      if (failure && savepoint.contention) reject(savepoint.contention);
      else resolve(failure);
    };
    if (this.#scope.call.watch.isAbandoned) {
      reject(abandoned());
      return;
    }
    const lastReply = savepoint.close();
    if (lastReply) lastReply.then(conclude, reject);
    else conclude();
  }

  timeOut(ms: number): void {
    const cause = this.#scope.nested.isWaiting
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
}
