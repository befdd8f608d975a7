import { type JoinedWrite, type Query, type Sending, writeIn } from '@acklast/postgres';
import type { JobWriter } from '../library/jobs.js';
import type { Scope } from './scope.js';

/** One handler call's enqueues and cancels. They need not be awaited; a failure fails the call. */
export class JobCalls {
  readonly #scope: Scope;
  /** Resolves when the enqueues and cancels so far have ended. Undefined if none is running. */
  running: Promise<unknown> | undefined;
  /** Whether any named another message of this transaction, so that the call must run again. */
  namedNeighbour = false;

  constructor(scope: Scope) {
    this.#scope = scope;
  }

  run<T>(work: (writer: JobWriter) => Promise<T>): Promise<T> {
    const scope = this.#scope;
    scope.lifetime.checkOpen();
    const result = work(async (given) => {
      // The write is queued among the handler's statements now, though its message may not be
      // decoded yet.
      const write = Promise.resolve(given).catch(() => undefined);
      scope.nested.note(undefined, 'ordinary');
      const word = await scope.sendOwn({
        text: '',
        send: async (sending) => this.#send(await write, sending),
      });
      await given;
      return word;
    });
    const all = Promise.all([
      this.running,
      result.catch((error: unknown) => scope.lifetime.fail(error)),
    ]);
    const ended = all.then(() => {
      if (this.running === ended) this.running = undefined;
    });
    this.running = ended;
    return result;
  }

  async #send(write: JoinedWrite | undefined, sending: Sending): Promise<string> {
    const { session, inbox } = this.#scope.tx;
    const query: Query = async (text, values) =>
      (await session.connection.query<Record<string, unknown>>(text, values, sending)).rows;
    // There is nothing to write, but deferred statements such as the call's SAVEPOINT must be sent.
    if (!write) return query('SELECT', []).then(() => '');
    const to = { query, schemaName: session.schemaName, inbox: String(inbox), transaction: 'any' };
    return (await writeIn(to, write)).word;
  }
}
