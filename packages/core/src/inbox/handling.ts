// Which of a batch's messages a user's handler gets, and what follows from each try.
import type { Message } from './message.js';
import type { Observer } from './observer.js';
import {
  APPLIED,
  type Applied,
  type Failed,
  type Handled,
  type Refused,
  type Stored,
} from './result.js';
import { afterFailure, type RetryPolicy } from './retry.js';

export const STORED: Stored = { kind: 'stored', tries: 0, delayMs: 0, error: undefined };

/** One batch's handling. A message waits, stored, while an earlier one with its order key is stored. */
export class Handling {
  readonly #busyKeys: Set<string>;
  readonly #policy: RetryPolicy;
  readonly #observe: Observer;

  /** `busyKeys` are those that stored messages outside the batch have. */
  constructor(busyKeys: Set<string>, policy: RetryPolicy, observe: Observer) {
    this.#busyKeys = busyKeys;
    this.#policy = policy;
    this.#observe = observe;
  }

  /** Tries one message at a time, and leaves the rest for the next batch once `isTimeUp`. */
  async oneByOne<V>(
    messages: readonly Message<V>[],
    run: (message: Message<V>, place: number) => Promise<Applied | Refused | Failed>,
    isTimeUp: () => boolean,
  ): Promise<Handled[]> {
    const results: Handled[] = [];
    for (const message of messages) {
      const tried = this.#withoutRunning(message) ?? (await run(message, results.length));
      results.push(this.#after(message, tried));
      if (isTimeUp()) break;
    }
    return results;
  }

  /** `run` returns those that it turns down. If there are any it has done nothing, and gets the rest. */
  async allAtOnce<V>(
    messages: readonly Message<V>[],
    run: (
      messages: readonly Message<V>[],
    ) => Promise<Applied | ReadonlyMap<Message<V>, Refused | Failed>>,
  ): Promise<Handled[]> {
    const results = new Map<Message<V>, Handled>();
    let triedOf = (message: Message<V>): Handled | undefined => this.#withoutRunning(message);
    for (let rest = messages; ; ) {
      for (const message of rest) {
        const tried = triedOf(message);
        if (tried) results.set(message, this.#after(message, tried));
      }
      rest = rest.filter((message) => !results.has(message));
      const ended = rest.length > 0 ? await run(rest) : APPLIED;
      if ('kind' in ended) return messages.map((message) => results.get(message) ?? ended);
      // What is left is ahead of every stored message with its key, until one among it is stored.
      this.#busyKeys.clear();
      triedOf = (message) => this.#withoutRunning(message) ?? ended.get(message);
    }
  }

  #withoutRunning({ orderKey, failure }: Message): Stored | Failed | undefined {
    return orderKey !== undefined && this.#busyKeys.has(orderKey) ? STORED : failure;
  }

  #after(message: Message, tried: Handled): Handled {
    const result = tried.kind === 'failed' ? afterFailure(message, tried, this.#policy) : tried;
    if (tried.kind === 'failed' && !message.caller && tried.choice === undefined) {
      this.#observe({
        type: 'warning',
        message: `the handler failed: ${tried.error}`,
        details: { eventId: message.id },
        error: tried.cause,
      });
    }
    if (result.kind === 'stored' && message.orderKey !== undefined) {
      this.#busyKeys.add(message.orderKey);
    }
    return result;
  }
}
