import {
  type BrokerSettings,
  connectOnDemand,
  type OutgoingMessage,
  PartlyConfirmedError,
  type Publisher,
  type PublisherConnection,
  SettingsError,
  Wakeup,
} from '@acklast/core';
import type { ConfirmChannel } from 'amqplib';
import { ACCESS_REFUSED, asChannelError } from './channel-error.js';
import { Connector } from './connect.js';
import { type Declaration, ownDeclaration, readDeclaration } from './declaration.js';
import type { Link } from './link.js';
import { publishOptions } from './message.js';
import { ensureQueue } from './queue.js';
import { refuseUnsafeDestination } from './safety.js';

/** How long RabbitMQ may take over one window of messages. */
const CONFIRM_TIMEOUT_MS = 15_000;
/** The most unconfirmed messages. The window refills when it is half empty. */
const WINDOW = 8192;

/** Publishes to a RabbitMQ queue. An existing one may be of any kind, unless it would drop messages. */
export function amqpPublisher(settings: BrokerSettings): Publisher {
  const connector = new Connector(settings);
  let current: Link | undefined;

  const publisher = connectOnDemand(connector.description, () =>
    connector.open(async (link) => {
      await prepareQueue(link, settings, ownDeclaration(settings, connector.addresses.length > 1));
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

  return { ...publisher, name: settings.name, publish };
}

async function prepareQueue(link: Link, settings: BrokerSettings, own: Declaration): Promise<void> {
  if ((await ensureQueue(link, settings, own)) !== 'found') return;
  const { declaration } = await readDeclaration(link, settings.name, own);
  if (declaration) refuseUnsafeDestination(link, settings.name, declaration);
}

class ConfirmedConnection implements PublisherConnection {
  readonly #link: Link;
  readonly #channel: ConfirmChannel;
  readonly #queue: string;
  readonly #progress = new Wakeup();
  #unanswered = 0;
  #awaited = 0;
  #blockedBy: string | undefined;
  /** Why no more is sent. The answers to what was sent before are still worth waiting for. */
  #stoppedBy: unknown;

  constructor(link: Link, channel: ConfirmChannel, queue: string) {
    this.#link = link;
    this.#channel = channel;
    this.#queue = queue;
    link.dependOn(channel, () => this.#progress.notify());
    // A returned message is confirmed too, but only afterwards.
    channel.on('return', () => link.fail(new Error(`the queue "${queue}" no longer exists`)));
    link.model.on('blocked', (reason) => {
      this.#blockedBy = reason;
    });
    link.model.on('unblocked', () => {
      this.#blockedBy = undefined;
    });
  }

  async publish(messages: readonly OutgoingMessage[]): Promise<void> {
    const confirmed = new Uint8Array(messages.length);
    for (const [index, message] of messages.entries()) {
      if (this.#unanswered >= WINDOW) await this.#awaitAnswers(WINDOW / 2);
      if (this.#stoppedBy || this.#link.failure) break;
      this.#send(message, confirmed, index);
    }
    await this.#awaitAnswers(0);
    if (!confirmed.includes(0)) return;

    const cause = this.#link.failure ?? this.#stoppedBy;
    const refusal = asChannelError(cause);
    if (refusal?.code === ACCESS_REFUSED) {
      throw new SettingsError(`cannot publish to the queue "${this.#queue}": ${refusal.reason}`);
    }
    if (!confirmed.includes(1)) throw cause;
    const unconfirmed = messages.filter((_, index) => !confirmed[index]);
    throw new PartlyConfirmedError(cause, unconfirmed);
  }

  close(): Promise<void> {
    return this.#link.close();
  }

  #send(message: OutgoingMessage, confirmed: Uint8Array, index: number): void {
    const onAnswer = (error: unknown): void => {
      if (error) {
        this.#stoppedBy ??= new Error(
          `the queue "${this.#queue}" refused a message; it may be full`,
        );
      } else if (!this.#link.failure) confirmed[index] = 1;
      this.#unanswered -= 1;
      if (this.#unanswered === this.#awaited) this.#progress.notify();
    };
    try {
      const body = toBuffer(message.payload);
      this.#channel.sendToQueue(this.#queue, body, publishOptions(message), onAnswer);
      this.#unanswered += 1;
    } catch (error) {
      this.#stoppedBy = error;
    }
  }

  async #awaitAnswers(unanswered: number): Promise<void> {
    this.#awaited = unanswered;
    const timer = setTimeout(() => this.#giveUp(), CONFIRM_TIMEOUT_MS);
    while (this.#unanswered > unanswered && !this.#link.failure) await this.#progress.wait();
    clearTimeout(timer);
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
