import { setTimeout as sleep } from 'node:timers/promises';
import { Mailbox, SettingsError, type Settled, type Subscription } from '@acklast/core';
import type { Channel, ConsumeMessage, Message } from 'amqplib';
import { ACCESS_REFUSED, asChannelError } from './channel-error.js';
import { Gauge } from './gauge.js';
import type { Link } from './link.js';
import { type AmqpDelivery, toDelivery } from './message.js';
import { ReadValve } from './socket.js';
import { Standby, type StandbyOptions } from './standby.js';

const MAX_HELD_BYTES = 64 * 1024 * 1024;
const IN_TRANSIT_MS = 100;
/** How many times to ask a queue that gives no counts. */
const MAX_LOOKS = 10;

/** One consumer on one channel, so that one acknowledgement can cover a whole batch. */
export class AmqpSubscription implements Subscription<AmqpDelivery> {
  readonly gauge: Gauge;
  readonly #link: Link;
  readonly #channel: Channel;
  readonly #queue: string;
  readonly #valve: ReadValve;
  readonly #mailbox = new Mailbox<AmqpDelivery>();
  /** Delivered, but not acknowledged yet. */
  #held = 0;
  #ready = 0;
  #withheld: AmqpDelivery[] | undefined;
  #standby: Standby | undefined;

  constructor(link: Link, channel: Channel, queue: string) {
    this.#link = link;
    this.#channel = channel;
    this.#queue = queue;
    this.gauge = new Gauge(channel, queue);
    this.#valve = new ReadValve(link.socket, MAX_HELD_BYTES);
    link.dependOn(channel, (error) => this.#mailbox.fail(explain(error, queue)));
  }

  /** Consumes once no one else does. */
  standBy(options: Omit<StandbyOptions, 'queue' | 'link' | 'gauge'>): Promise<void> {
    const { gauge } = this;
    this.#standby = new Standby({ ...options, queue: this.#queue, link: this.#link, gauge });
    return this.#standby.start();
  }

  async consume(prefetch: number): Promise<void> {
    await this.#channel.prefetch(prefetch);
    await this.#channel.consume(this.#queue, (message) => this.#accept(message), { noAck: false });
  }

  /** Hands nothing on until it has seen that no other consumer came in first, with earlier messages. */
  async consumeAlone(prefetch: number): Promise<void> {
    this.#withheld = [];
    await this.consume(prefetch);
    const checked = this.gauge.read().then((counts) => {
      if (counts && counts.consumers > 1)
        throw new Error(`another consumer has joined the queue "${this.#queue}"`);
    });
    checked.catch((error: Error) => this.#link.fail(error));
    await this.#valve.unlessShut(() => checked);
    for (const delivery of this.#withheld) this.#mailbox.push(delivery);
    this.#withheld = undefined;
  }

  receive(max: number, signal: AbortSignal): Promise<readonly AmqpDelivery[]> {
    return this.#mailbox.take(max, signal);
  }

  async acknowledge({ deliveries }: Settled<AmqpDelivery>): Promise<void> {
    const last = deliveries.at(-1);
    if (!last) return;
    // Tags restart on each channel, so a foreign one would acknowledge unsettled messages.
    if (last.owner !== this) throw new Error('these deliveries came from another subscription');
    if (this.#link.failure) throw this.#link.failure;
    this.#channel.ack({ fields: { deliveryTag: last.tag } } as Message, true);
    this.#held -= deliveries.length;
    this.#valve.release(last.mark);
  }

  /** AMQP does not count what other consumers hold, so that is left out, or is 1 if it may be stuck. */
  async backlog(): Promise<number> {
    const backlog = await this.#count();
    if (backlog > 0) return backlog;
    if (await this.#standby?.waitsForStranger()) return 1;
    // A message on its way here is neither ready nor held, so it takes two looks to be sure.
    await sleep(IN_TRANSIT_MS);
    return this.#count();
  }

  /** Does not cancel first: a standby would then start ahead of the messages that are given back. */
  close(): Promise<void> {
    this.#link.fail(new Error('the subscription is closed'));
    this.#valve.release(Infinity);
    return this.#link.close();
  }

  #accept(message: ConsumeMessage | null): void {
    if (this.#link.failure) return;
    if (message === null) {
      this.#link.fail(new Error(`RabbitMQ cancelled the consumer of the queue "${this.#queue}"`));
      return;
    }
    (this.#withheld ?? this.#mailbox).push(toDelivery(message, this, this.#valve.hold()));
    this.#held += 1;
  }

  async #count(): Promise<number> {
    for (let looks = 0; looks < MAX_LOOKS; looks++) {
      if (this.#link.failure) throw this.#link.failure;
      // Asked on the consumer's channel, the answer comes after the deliveries sent before it. Behind
      // a shut valve, the last one stands.
      const counts = await this.#valve.unlessShut(() => this.gauge.read());
      if (counts) this.#ready = counts.ready;
      if (counts || this.#valve.isShut) return this.#ready + this.#held;
      await sleep(IN_TRANSIT_MS);
    }
    // A queue that does not say what it holds must not pass for an empty one.
    return Math.max(this.#ready + this.#held, 1);
  }
}

/** A missing permission is a setting to mend. */
export function explain(error: Error, queue: string): Error {
  const refusal = asChannelError(error);
  if (refusal?.code !== ACCESS_REFUSED || refusal.reason.includes('exclusive use')) return error;
  return new SettingsError(`cannot consume the queue "${queue}": ${refusal.reason}`);
}
