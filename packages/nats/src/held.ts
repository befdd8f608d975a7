import type { Delivery } from '@acklast/core';
import type { NatsConnection } from '@nats-io/transport-node';
import { sendCommands } from './client-internals.js';

export interface NatsDelivery extends Delivery {
  /** Its bytes as Latin-1. */
  readonly ackSubject: string;
  readonly size: number;
}

// An empty body is the shortest acknowledgement.
const ACKNOWLEDGE = ' 0\r\n\r\n';
const KEEP_ALIVE = ' 4\r\n+WPI\r\n';
const GIVE_BACK = ' 4\r\n-NAK\r\n';

/** The unacknowledged messages of one connection, oldest first. */
export class Held {
  readonly #connection: NatsConnection;
  #deliveries: NatsDelivery[] = [];
  #bytes = 0;
  /** How many of them were already here at the last `keepAlive`. */
  #ageing = 0;
  #lastAnswered: NatsDelivery | undefined;

  constructor(connection: NatsConnection) {
    this.#connection = connection;
  }

  get deliveries(): readonly NatsDelivery[] {
    return this.#deliveries;
  }

  get bytes(): number {
    return this.#bytes;
  }

  add(delivery: NatsDelivery): void {
    this.#deliveries.push(delivery);
    this.#bytes += delivery.size;
  }

  /** Puts them in stream order. Only before any is handed out. */
  sort(): void {
    this.#deliveries = this.#deliveries
      .map((delivery) => ({ delivery, sequence: sequencesOf(delivery).stream }))
      .sort((a, b) => a.sequence - b.sequence)
      .map(({ delivery }) => delivery);
  }

  acknowledge(settled: readonly NatsDelivery[]): void {
    if (settled.some((delivery, index) => delivery !== this.#deliveries[index])) {
      throw new Error('acknowledged deliveries are not the oldest of this subscription');
    }
    this.#deliveries.splice(0, settled.length);
    for (const { size } of settled) this.#bytes -= size;
    this.#ageing = Math.max(this.#ageing - settled.length, 0);
    this.#answer(settled, ACKNOWLEDGE);
  }

  /** Renews the lease of those held since the call before, so a flowing worker renews none. */
  keepAlive(): void {
    this.#answer(this.#deliveries.slice(0, this.#ageing), KEEP_ALIVE);
    this.#ageing = this.#deliveries.length;
  }

  /** Gives all back, and resolves when the server has acted on every answer sent so far. */
  async release(timeoutMs: number): Promise<void> {
    this.#answer(this.#deliveries.splice(0), GIVE_BACK);
    if (!this.#lastAnswered) return;
    // The consumer works through its answers in order, and this one changes nothing that matters.
    const subject = Buffer.from(this.#lastAnswered.ackSubject, 'latin1').toString();
    await this.#connection.request(subject, '+WPI', { timeout: timeoutMs });
  }

  #answer(deliveries: readonly NatsDelivery[], ending: string): void {
    if (deliveries.length === 0) return;
    const subjects = deliveries.map(({ ackSubject }) => ackSubject);
    const commands = `PUB ${subjects.join(`${ending}PUB `)}${ending}`;
    sendCommands(this.#connection, Buffer.from(commands, 'latin1'));
    this.#lastAnswered = deliveries.at(-1);
  }
}

/** Reads `$JS.ACK.[domain.account.]stream.consumer.count.streamSeq.consumerSeq.…`. */
export function sequencesOf({ ackSubject }: NatsDelivery): { stream: number; consumer: number } {
  const tokens = ackSubject.split('.');
  const at = tokens.length === 9 ? 5 : 7;
  return { stream: Number(tokens[at]), consumer: Number(tokens[at + 1]) };
}
