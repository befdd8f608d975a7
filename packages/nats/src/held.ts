import { Wakeup } from '@acklast/core';
import type { NatsConnection } from '@nats-io/transport-node';
import type { NatsDelivery } from './message.js';

/** Half of what a server queues for one client before it cuts it off as too slow. */
const MAX_HELD_BYTES = 32 * 2 ** 20;
/** Room for the subjects and headers that the server adds to a message. */
const ENVELOPE_BYTES = 4_096;
const ANSWER_TIMEOUT_MS = 5_000;
const ANSWERS_IN_FLIGHT = 10_000;

const KEEP_ALIVE = Buffer.from('+WPI');
const GIVE_BACK = Buffer.from('-NAK');

export interface Room {
  readonly messages: number;
  readonly bytes: number;
}

/** The unacknowledged messages of one connection, oldest first, and the bounds on them. */
export class Held {
  readonly #connection: NatsConnection;
  readonly #limit: Room;
  readonly #largestMessage: number;
  readonly #freed = new Wakeup();
  readonly #deliveries: NatsDelivery[] = [];
  #bytes = 0;
  /** How many of them were already here at the last `keepAlive`. */
  #ageing = 0;
  #lastAnswered: string | undefined;

  constructor(connection: NatsConnection, prefetch: number) {
    this.#connection = connection;
    this.#largestMessage = (connection.info?.max_payload ?? 0) + ENVELOPE_BYTES;
    this.#limit = { messages: prefetch, bytes: Math.max(MAX_HELD_BYTES, 2 * this.#largestMessage) };
  }

  get newest(): NatsDelivery | undefined {
    return this.#deliveries.at(-1);
  }

  /** Waits until any message would fit. */
  async room(signal: AbortSignal): Promise<Room> {
    for (;;) {
      signal.throwIfAborted();
      const messages = this.#limit.messages - this.#deliveries.length;
      const bytes = this.#limit.bytes - this.#bytes;
      if (messages > 0 && bytes >= this.#largestMessage) return { messages, bytes };
      await this.#freed.wait(signal);
    }
  }

  async emptied(signal: AbortSignal): Promise<void> {
    while (this.#deliveries.length > 0 && !signal.aborted) await this.#freed.wait(signal);
  }

  add(delivery: NatsDelivery): void {
    this.#deliveries.push(delivery);
    this.#bytes += delivery.size;
  }

  acknowledge(settled: readonly NatsDelivery[]): void {
    if (settled.some((delivery, index) => delivery !== this.#deliveries[index])) {
      throw new Error('acknowledged deliveries are not the oldest of this subscription');
    }
    this.#deliveries.splice(0, settled.length);
    this.#ageing = Math.max(this.#ageing - settled.length, 0);
    for (const { ackSubject, size } of settled) {
      this.#bytes -= size;
      // An empty body is the shortest acknowledgement.
      this.#connection.publish(ackSubject);
    }
    this.#lastAnswered = settled.at(-1)?.ackSubject ?? this.#lastAnswered;
    this.#freed.notify();
  }

  /** Renews the lease of those held since the call before, so a flowing worker renews none. */
  keepAlive(): void {
    if (this.#connection.isClosed()) return;
    for (const { ackSubject } of this.#deliveries.slice(0, this.#ageing)) {
      this.#connection.publish(ackSubject, KEEP_ALIVE);
    }
    this.#ageing = this.#deliveries.length;
  }

  /** Gives all back, and resolves when the server has acted on every answer sent so far. */
  async release(): Promise<void> {
    const subjects = this.#deliveries.splice(0).map(({ ackSubject }) => ackSubject);
    if (subjects.length > 0) await giveBack(this.#connection, subjects);
    else if (this.#lastAnswered) await confirm(this.#connection, this.#lastAnswered, KEEP_ALIVE);
  }
}

/** Resolves when the server has queued these messages to be sent again, ahead of any new one. */
export async function giveBack(
  connection: NatsConnection,
  ackSubjects: readonly string[],
): Promise<void> {
  for (const [index, subject] of ackSubjects.entries()) {
    const sent = index + 1;
    if (sent === ackSubjects.length || sent % ANSWERS_IN_FLIGHT === 0) {
      await confirm(connection, subject, GIVE_BACK);
    } else {
      connection.publish(subject, GIVE_BACK);
    }
  }
}

/** The consumer works through its answers in order, so its reply covers all before this one. */
async function confirm(
  connection: NatsConnection,
  ackSubject: string,
  answer: Uint8Array,
): Promise<void> {
  await connection.request(ackSubject, answer, { timeout: ANSWER_TIMEOUT_MS });
}
