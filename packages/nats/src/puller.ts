import { SettingsError } from '@acklast/core';
import type { ConsumerConfig, ConsumerInfo } from '@nats-io/jetstream';
import {
  createInbox,
  type Msg,
  type NatsConnection,
  nanos,
  type Subscription,
} from '@nats-io/transport-node';
import { subscribeToFrames } from './client-internals.js';
import { isPinned } from './durable.js';
import { type Frame, headerBlock } from './frame-reader.js';
import { readKey, readTrace } from './headers.js';
import type { Held, NatsDelivery } from './held.js';

/** Half of what a server queues for one client before it cuts it off as too slow. */
const MAX_HELD_BYTES = 32 * 2 ** 20;
/** Room for the subjects and headers that the server adds to a message. */
const ENVELOPE_BYTES = 4_096;
const PULL_EXPIRY_MS = 5_000;

interface Pull {
  /** Where the server says why this pull ended. */
  readonly statusSubject: string;
  readonly batch: number;
  readonly overdueAt: number;
  received: number;
}

export interface PullerOptions {
  readonly connection: NatsConnection;
  readonly consumer: ConsumerInfo;
  readonly held: Held;
  readonly prefetch: number;
  deliver(delivery: NatsDelivery): void;
  fail(error: Error): void;
}

/**
 * Keeps one pull open for as many messages and bytes as the worker has room for. The client's own
 * `consume` asks for more as messages arrive, not as they are acknowledged, and so has no bound.
 */
export class Puller {
  readonly #options: PullerOptions;
  readonly #config: ConsumerConfig;
  readonly #inbox = createInbox();
  readonly #subscription: Subscription;
  readonly #largestMessage: number;
  #pull: Pull | undefined;
  #pulls = 0;
  #endedAt = 0;
  #pinId: string | undefined;
  #stopped = false;

  constructor(options: PullerOptions) {
    this.#options = options;
    this.#config = options.consumer.config;
    this.#largestMessage = (options.connection.info?.max_payload ?? 0) + ENVELOPE_BYTES;
    this.#subscription = subscribeToFrames(
      options.connection,
      `${this.#inbox}.*`,
      (frame) => this.#take(frame),
      (status) => this.#receiveStatus(status),
    );
  }

  get holdsPin(): boolean {
    return this.#pinId !== undefined;
  }

  /** For how long no pull has been open, which is when the server cannot say what happens. */
  get pausedMs(): number {
    return this.#pull ? 0 : performance.now() - this.#endedAt;
  }

  /** Asks for more, if no pull is open and there is room. */
  pull(): void {
    if (this.#pull || this.#stopped) return;
    const { held, prefetch } = this.#options;
    const room = prefetch - held.deliveries.length;
    const roomBytes = Math.max(MAX_HELD_BYTES, 2 * this.#largestMessage) - held.bytes;
    if (room <= 0 || roomBytes < this.#largestMessage) return;
    const batch = atMost(room, this.#config.max_batch);
    const statusSubject = `${this.#inbox}.${++this.#pulls}`;
    const overdueAt = performance.now() + PULL_EXPIRY_MS + 1_000;
    this.#pull = { statusSubject, batch, overdueAt, received: 0 };
    this.#request(statusSubject, { batch, max_bytes: atMost(roomBytes, this.#config.max_bytes) });
  }

  /** Replaces a pull that ended without a word, as when a cluster loses the consumer's leader. */
  replaceLostPull(answeredAt: number): void {
    if (this.#pull && this.#pull.overdueAt < answeredAt) this.#endPull();
    this.pull();
  }

  /** Only a pull renews the pin, so a worker with no room sends one that no message fits. */
  renewPin(): void {
    if (this.holdsPin)
      this.#request(`${this.#inbox}.pin`, { batch: 1, max_bytes: 1, no_wait: true });
  }

  /** Resolves when the messages that were on their way have arrived. */
  async stop(): Promise<void> {
    this.#stopped = true;
    await this.#subscription.drain();
  }

  #request(reply: string, limits: object): void {
    const { connection, consumer } = this.#options;
    if (connection.isClosed()) return;
    const request = {
      ...limits,
      expires: atMost(nanos(PULL_EXPIRY_MS), this.#config.max_expires),
      group: this.#config.priority_groups?.[0],
      id: this.#pinId,
    };
    const subject = `$JS.API.CONSUMER.MSG.NEXT.${consumer.stream_name}.${consumer.name}`;
    connection.publish(subject, JSON.stringify(request), { reply });
  }

  #take(frame: Frame): boolean {
    const { bytes, subjectBytes, reply, headersStart, payloadStart, payloadEnd } = frame;
    // Only a status has nothing to acknowledge.
    if (reply === '') return false;
    const headers = headerBlock(frame);
    if (this.#pinId === undefined && isPinned(this.#config)) {
      // The last one, since a message that was passed on may carry an earlier consumer's too.
      this.#pinId = /^.*\r\nNats-Pin-Id: *(\w+)/s.exec(headers)?.[1];
    }
    const delivery: NatsDelivery = {
      payload: bytes.subarray(payloadStart, payloadEnd),
      key: readKey(headers),
      trace: readTrace(headers),
      ackSubject: reply,
      size: subjectBytes + reply.length + payloadEnd - headersStart,
    };
    this.#options.held.add(delivery);
    this.#options.deliver(delivery);
    if (this.#pull && ++this.#pull.received === this.#pull.batch) {
      this.#endPull();
      this.pull();
    }
    return true;
  }

  #receiveStatus({ subject, headers }: Msg): void {
    const { consumer, fail } = this.#options;
    const title = `the consumer ${consumer.name} on stream ${consumer.stream_name}`;
    const { code, description = '' } = headers ?? {};
    if (code === 423) {
      this.#pinId = undefined;
      fail(new Error(`${title} is no longer pinned to this worker`));
      return;
    }
    const pull = this.#pull;
    if (subject !== pull?.statusSubject) return;
    this.#endPull();
    const nextDidNotFit = /Exceeds MaxBytes/i.test(description);
    if (
      code === 408 ||
      /Leadership Change/i.test(description) ||
      (nextDidNotFit && pull.received)
    ) {
      this.pull();
    } else if (!nextDidNotFit) {
      fail(new Error(`${title} ended a pull: ${description || 'it does not answer'} (${code})`));
    } else if (this.#options.held.deliveries.length === 0) {
      fail(new SettingsError(`${title} has a message larger than a pull: raise its max_bytes`));
    }
  }

  #endPull(): void {
    this.#pull = undefined;
    this.#endedAt = performance.now();
  }
}

/** The server writes "no limit" as nothing, 0 or -1. */
function atMost(wanted: number, limit: number | undefined): number {
  return limit !== undefined && limit > 0 ? Math.min(wanted, limit) : wanted;
}
