import {
  type BrokerSettings,
  connectOnDemand,
  type OutgoingMessage,
  type Publisher,
  type PublisherConnection,
  SettingsError,
  Wakeup,
} from '@acklast/core';
import type { ConfirmChannel } from 'amqplib';
import { Connector } from './connect.js';
import type { Link } from './link.js';
import { publishOptions } from './message.js';
import { ACCESS_REFUSED, asRefusal, ensureQueue } from './queue.js';

/** How long RabbitMQ may take over one window of messages. */
const CONFIRM_TIMEOUT_MS = 15_000;
/** The most unconfirmed messages. The window refills when it is half empty. */
const WINDOW = 8192;

/** Publishes to a RabbitMQ queue. An existing queue of any kind is used as it is. */
export function amqpPublisher(settings: BrokerSettings): Publisher {
  const connector = new Connector(settings);
  let current: Link | undefined;

  const publisher = connectOnDemand(connector.description, () =>
    connector.open(async (link) => {
      await ensureQueue(link, settings);
      const channel = await link.model.createConfirmChannel();
      current = link;
      return new ConfirmedConnection(link, channel, settings.name);
    }),
  );

  async function publish(messages: readonly OutgoingMessage[]): Promise<void> {
    // A connection that broke between two calls is no reason to fail the second.
    if (current?.failure) await publisher.close();
    await publisher.publish(messages);
  }

  return { ...publisher, publish };
}

class ConfirmedConnection implements PublisherConnection {
  readonly #link: Link;
  readonly #channel: ConfirmChannel;
  readonly #queue: string;
  readonly #progress = new Wakeup();
  #unconfirmed = 0;
  #awaited = 0;
  #blockedBy: string | undefined;

  constructor(link: Link, channel: ConfirmChannel, queue: string) {
    this.#link = link;
    this.#channel = channel;
    this.#queue = queue;
    link.dependOn(channel, () => this.#progress.notify());
    // A return comes before the confirmation of the same message.
    channel.on('return', () => link.fail(new Error(`the queue "${queue}" no longer exists`)));
    channel.on('nack', () =>
      link.fail(new Error(`the queue "${queue}" refused a message; it may be full`)),
    );
    link.model.on('blocked', (reason) => {
      this.#blockedBy = reason;
    });
    link.model.on('unblocked', () => {
      this.#blockedBy = undefined;
    });
  }

  async publish(messages: readonly OutgoingMessage[]): Promise<void> {
    for (const message of messages) {
      if (this.#unconfirmed >= WINDOW) await this.#confirmDownTo(WINDOW / 2);
      const body = toBuffer(message.payload);
      this.#channel.sendToQueue(this.#queue, body, publishOptions(message), this.#onConfirm);
      this.#unconfirmed += 1;
    }
    await this.#confirmDownTo(0);
  }

  close(): Promise<void> {
    return this.#link.close();
  }

  /** A refusal or a closed channel is no confirmation. Either one also fails the link. */
  readonly #onConfirm = (error: unknown): void => {
    if (error) return;
    this.#unconfirmed -= 1;
    if (this.#unconfirmed === this.#awaited) this.#progress.notify();
  };

  async #confirmDownTo(unconfirmed: number): Promise<void> {
    this.#awaited = unconfirmed;
    const timer = setTimeout(() => this.#giveUp(), CONFIRM_TIMEOUT_MS);
    while (this.#unconfirmed > unconfirmed && !this.#link.failure) await this.#progress.wait();
    clearTimeout(timer);
    const { failure } = this.#link;
    if (!failure) return;
    const refusal = asRefusal(failure);
    if (refusal?.code !== ACCESS_REFUSED) throw failure;
    throw new SettingsError(`cannot publish to the queue "${this.#queue}": ${refusal.reason}`);
  }

  #giveUp(): void {
    const cause = this.#blockedBy ? `: it blocks publishers (${this.#blockedBy})` : '';
    const seconds = CONFIRM_TIMEOUT_MS / 1000;
    this.#link.destroy(new Error(`RabbitMQ did not confirm within ${seconds} s${cause}`));
  }
}

function toBuffer(payload: Uint8Array | string): Buffer {
  if (typeof payload === 'string') return Buffer.from(payload);
  return Buffer.from(payload.buffer, payload.byteOffset, payload.byteLength);
}
