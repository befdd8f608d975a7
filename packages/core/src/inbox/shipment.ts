import type { OutgoingMessage } from './broker.js';
import { PartlyConfirmedError, UnsendableError } from './errors.js';
import type { OutboxMessage } from './store.js';

/** The sending of one route's messages. It keeps each key's order, whatever part of a call fails. */
export class Shipment {
  /** Those that may leave the outbox: confirmed, or with the reason why they never will be. */
  readonly done = new Map<OutboxMessage, string | undefined>();
  failure: PartlyConfirmedError | undefined;
  readonly #publish: (messages: readonly OutboxMessage[]) => Promise<void>;
  readonly #stuckKeys: Set<string | undefined>;

  /** Messages under `stuckKeys` are held back, and keys that get stuck are added. */
  constructor(
    publish: (messages: readonly OutboxMessage[]) => Promise<void>,
    stuckKeys = new Set<string | undefined>(),
  ) {
    this.#publish = publish;
    this.#stuckKeys = stuckKeys;
  }

  /** Never rejects. */
  async send(given: readonly OutboxMessage[]): Promise<void> {
    const stuck = this.#stuckKeys;
    const messages = stuck.size > 0 ? given.filter(({ key }) => !stuck.has(key)) : given;
    if (messages.length === 0 || (this.failure && !this.failure.confined)) return;
    const failure = await this.#publish(messages).then(
      () => undefined,
      (error) =>
        error instanceof PartlyConfirmedError ? error : new PartlyConfirmedError(error, messages),
    );
    const again = this.#noteConfirmed(messages, new Set(failure?.unconfirmed));
    if (!(failure instanceof UnsendableError)) {
      this.failure = failure ?? this.failure;
      for (const { key } of again) if (key !== undefined) stuck.add(key);
    } else if (messages.length === 1) {
      this.done.set(messages[0] as OutboxMessage, failure.message);
    } else {
      await this.send(again.slice(0, again.length >> 1));
      await this.send(again.slice(again.length >> 1));
    }
  }

  /** Returns the rest. A confirmed message that overtook one of its key goes again, to end in order. */
  #noteConfirmed(
    messages: readonly OutboxMessage[],
    unconfirmed: ReadonlySet<OutgoingMessage>,
  ): OutboxMessage[] {
    const behind = new Set<string | undefined>();
    return messages.filter((message) => {
      const goesAgain =
        unconfirmed.size > 0 && (unconfirmed.has(message) || behind.has(message.key));
      if (!goesAgain) this.done.set(message, undefined);
      else if (message.key !== undefined) behind.add(message.key);
      return goesAgain;
    });
  }
}

/** Each round has some messages for some routes. A key that changes its route waits for the next. */
export function roundsOf(
  messages: readonly OutboxMessage[],
): Map<string, readonly OutboxMessage[]>[] {
  const { route: only = '' } = messages[0] ?? {};
  if (messages.every(({ route = '' }) => route === only)) return [new Map([[only, messages]])];
  const rounds: Map<string, OutboxMessage[]>[] = [];
  const latest = new Map<string | undefined, { route: string; round: number }>();
  for (const message of messages) {
    const { key, route = '' } = message;
    const before = latest.get(key);
    const round = before ? before.round + Number(before.route !== route) : 0;
    if (key !== undefined) latest.set(key, { route, round });
    const byRoute = rounds[round] ?? new Map<string, OutboxMessage[]>();
    rounds[round] = byRoute;
    if (!byRoute.get(route)?.push(message)) byRoute.set(route, [message]);
  }
  return rounds;
}
