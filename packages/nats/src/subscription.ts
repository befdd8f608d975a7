import { setTimeout as sleep } from 'node:timers/promises';
import { Mailbox, type Settled, type Subscription } from '@acklast/core';
import type { ConsumerInfo, StreamInfo } from '@nats-io/jetstream';
import { deadline, millis } from '@nats-io/transport-node';
import { type Link, onConnectionFault } from './connection.js';
import { isPinned } from './durable.js';
import { requestError } from './errors.js';
import { Held, type NatsDelivery, sequencesOf } from './held.js';
import { Puller } from './puller.js';

const CHECK_INTERVAL_MS = 2_000;
const TAKEOVER_POLL_MS = 50;
const CLOSE_TIMEOUT_MS = 4_000;
/** Less time than it takes to delete a stream, make it again and deliver from it. */
const TRUSTED_PAUSE_MS = 20;

export interface SubscriptionOptions extends Link {
  readonly consumer: ConsumerInfo;
  readonly prefetch: number;
  /** Gets the server's view every few seconds. The stream is read first. */
  observe(stream: StreamInfo, consumer: ConsumerInfo): void;
}

export class NatsSubscription implements Subscription<NatsDelivery> {
  readonly #options: SubscriptionOptions;
  readonly #doing: string;
  readonly #mailbox = new Mailbox<NatsDelivery>();
  readonly #ended = new AbortController();
  readonly #held: Held;
  readonly #puller: Puller;
  readonly #leaseTimer: NodeJS.Timeout;
  /** A pinned worker hands out nothing until it has all that the worker before it left. */
  #takingOver: boolean;
  #closing: Promise<void> | undefined;

  constructor(options: SubscriptionOptions) {
    const { connection, consumer, prefetch } = options;
    const fail = (error: unknown): void => this.#fail(error);
    this.#options = options;
    this.#doing = `consume from ${consumer.name} on stream ${consumer.stream_name}`;
    this.#takingOver = isPinned(consumer.config);
    this.#held = new Held(connection);
    this.#puller = new Puller({
      connection,
      consumer,
      prefetch,
      held: this.#held,
      fail,
      deliver: (delivery) => {
        if (!this.#takingOver) this.#mailbox.push(delivery);
        else if (this.#held.deliveries.length === 1) this.#takeOver().catch(fail);
      },
    });
    this.#leaseTimer = setInterval(() => {
      this.#held.keepAlive();
      this.#puller.renewPin();
    }, shortestLeaseMs(consumer) / 4);
    onConnectionFault(connection, this.#doing, fail);
    this.#watch().catch(fail);
    this.#puller.pull();
  }

  receive(max: number, signal: AbortSignal): Promise<readonly NatsDelivery[]> {
    return this.#mailbox.take(max, signal);
  }

  async acknowledge({ deliveries }: Settled<NatsDelivery>): Promise<void> {
    // An acknowledgement names only a sequence, which in a stream made again is another message.
    if (this.#puller.pausedMs > TRUSTED_PAUSE_MS) await this.#readConsumer();
    this.#ended.signal.throwIfAborted();
    this.#held.acknowledge(deliveries);
    this.#puller.pull();
  }

  async backlog(): Promise<number> {
    const { num_pending, num_ack_pending } = await this.#readConsumer();
    return num_pending + num_ack_pending;
  }

  close(): Promise<void> {
    this.#fail(new Error('the subscription is closed'));
    this.#closing ??= deadline(this.#handBack(), CLOSE_TIMEOUT_MS)
      .catch(() => undefined)
      .then(() => this.#options.connection.close());
    return this.#closing;
  }

  async #handBack(): Promise<void> {
    const { manager, consumer } = this.#options;
    await this.#puller.stop();
    await this.#held.release(CLOSE_TIMEOUT_MS);
    const [group] = consumer.config.priority_groups ?? [];
    if (group && this.#puller.holdsPin) {
      await manager.consumers.unpin(consumer.stream_name, consumer.name, group);
    }
  }

  #fail(cause: unknown): void {
    const error = cause instanceof Error ? cause : new Error(String(cause));
    clearInterval(this.#leaseTimer);
    this.#ended.abort(error);
    this.#mailbox.fail(error);
  }

  /** Finds a silent server, and what happens to the consumer while no pull is open. */
  async #watch(): Promise<never> {
    const { manager, consumer, observe } = this.#options;
    for (;;) {
      await sleep(CHECK_INTERVAL_MS, undefined, { signal: this.#ended.signal });
      const askedAt = performance.now();
      const stream = await this.#ask(manager.streams.info(consumer.stream_name));
      observe(stream, await this.#readConsumer());
      this.#puller.replaceLostPull(askedAt);
    }
  }

  /** The server redelivers in no set order, so this collects all that is unsettled and sorts it. */
  async #takeOver(): Promise<void> {
    for (;;) {
      const { num_ack_pending, delivered } = await this.#readConsumer();
      const counted = this.#held.deliveries
        .map(sequencesOf)
        .filter(({ consumer }) => consumer <= delivered.consumer_seq);
      const isFull = this.#puller.pausedMs > 0;
      if (isFull || new Set(counted.map(({ stream }) => stream)).size >= num_ack_pending) break;
      await sleep(TAKEOVER_POLL_MS, undefined, { signal: this.#ended.signal });
    }
    this.#held.sort();
    this.#takingOver = false;
    for (const delivery of this.#held.deliveries) this.#mailbox.push(delivery);
  }

  async #readConsumer(): Promise<ConsumerInfo> {
    const { manager, consumer } = this.#options;
    const current = await this.#ask(manager.consumers.info(consumer.stream_name, consumer.name));
    if (current.created !== consumer.created) {
      this.#fail(new Error(`cannot ${this.#doing}: it was deleted and made again`));
    }
    this.#ended.signal.throwIfAborted();
    return current;
  }

  /** Any failed request breaks the subscription. Opening the next one says if that is for good. */
  async #ask<T>(request: Promise<T>): Promise<T> {
    try {
      return await request;
    } catch (error) {
      this.#fail(new Error(requestError(error, this.#doing).message, { cause: error }));
      throw this.#ended.signal.reason;
    }
  }
}

/** `backoff` takes the place of `ack_wait`, and a pin has a timeout of its own. */
function shortestLeaseMs({ config }: ConsumerInfo): number {
  const leases = [config.ack_wait, config.priority_timeout, ...(config.backoff ?? [])];
  return millis(Math.min(...leases.map((lease) => lease || Number.POSITIVE_INFINITY)));
}
