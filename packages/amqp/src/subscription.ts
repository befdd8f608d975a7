import { setTimeout as sleep } from 'node:timers/promises';
import { Mailbox, type Settled, type Subscription } from '@acklast/core';
import type { Channel, ConsumeMessage, Message } from 'amqplib';
import type { Link } from './link.js';
import { type AmqpDelivery, toDelivery } from './message.js';
import { ReadValve } from './socket.js';

const MAX_HELD_BYTES = 64 * 1024 * 1024;
const IN_TRANSIT_MS = 100;

/** One consumer on one channel, so that one acknowledgement can cover a whole batch. */
export class AmqpSubscription implements Subscription<AmqpDelivery> {
  readonly #link: Link;
  readonly #channel: Channel;
  readonly #queue: string;
  readonly #valve: ReadValve;
  readonly #mailbox = new Mailbox<AmqpDelivery>();
  /** Delivered, but not acknowledged yet. */
  #held = 0;
  #ready = 0;

  private constructor(link: Link, channel: Channel, queue: string) {
    this.#link = link;
    this.#channel = channel;
    this.#queue = queue;
    this.#valve = new ReadValve(link.socket, MAX_HELD_BYTES);
    link.dependOn(channel, (error) => this.#mailbox.fail(error));
  }

  static async start(link: Link, queue: string, prefetch: number): Promise<AmqpSubscription> {
    const channel = await link.model.createChannel();
    const subscription = new AmqpSubscription(link, channel, queue);
    await channel.prefetch(prefetch);
    await channel.consume(queue, (message) => subscription.#accept(message), { noAck: false });
    return subscription;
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

  /** AMQP does not count what other consumers hold, so that is left out. */
  async backlog(): Promise<number> {
    const backlog = await this.#count();
    if (backlog > 0) return backlog;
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
    this.#mailbox.push(toDelivery(message, this, this.#valve.hold()));
    this.#held += 1;
  }

  async #count(): Promise<number> {
    if (this.#link.failure) throw this.#link.failure;
    // Asked on the consumer's channel, the answer comes after the deliveries sent before it. No
    // answer passes a shut valve, so then the last one stands.
    if (!this.#valve.isShut) {
      this.#ready = (await this.#channel.checkQueue(this.#queue)).messageCount;
    }
    return this.#ready + this.#held;
  }
}
