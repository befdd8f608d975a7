import {
  type BrokerSettings,
  connectOnDemand,
  type OutgoingMessage,
  type Publisher,
  type PublisherConnection,
  SettingsError,
  Wakeup,
} from '@acklast/core';
import { RetentionPolicy, type StreamInfo } from '@nats-io/jetstream';
import { createInbox, type Msg, type NatsConnection } from '@nats-io/transport-node';
import { sendCommands, subscribeToFrames } from './client-internals.js';
import { natsEndpoint, onConnectionFault } from './connection.js';
import { requestError } from './errors.js';
import type { Frame } from './frame-reader.js';
import { encodeChunks, type Route } from './frame-writer.js';
import { hasWildcard } from './names.js';
import { ensureStream, streamRefusal } from './stream.js';

/** Enough to keep the server busy, and too few to overflow a stream's intake queue. */
const CHUNKS_IN_FLIGHT = 4;
const CONFIRM_TIMEOUT_MS = 10_000;
const STORED = '{"stream":';

/** Publishes to the subject `settings.name`, and waits for its stream to confirm each message. */
export function natsPublisher(settings: BrokerSettings): Publisher {
  const subject = settings.name;
  const endpoint = natsEndpoint(settings);
  if (hasWildcard(subject)) {
    throw new SettingsError(`cannot publish to ${subject}: name a subject without wildcards`);
  }
  return connectOnDemand(endpoint.description, async () => {
    const { connection, manager } = await endpoint.connect();
    try {
      const stream = await ensureStream(manager, settings);
      checkConfirms(stream);
      return new ConfirmedPublisher(connection, subject, stream.config.max_msg_size);
    } catch (error) {
      await connection.close();
      throw requestError(error, `publish to ${subject}`);
    }
  });
}

function checkConfirms({ config, state }: StreamInfo): void {
  if (config.no_ack) {
    throw streamRefusal(config.name, 'has no_ack, so it confirms nothing', 'turn that off');
  }
  if (config.retention === RetentionPolicy.Interest && state.consumer_count === 0) {
    const problem = 'has retention interest and no consumer, so it drops what it confirms';
    throw streamRefusal(config.name, problem, 'create the consumer first');
  }
}

/** All replies come to one subject and are counted: any refusal ends the connection's use. */
class ConfirmedPublisher implements PublisherConnection {
  readonly #connection: NatsConnection;
  readonly #route: Route;
  readonly #progress = new Wakeup();
  #sent = 0;
  #confirmed = 0;
  #awaited = 0;
  #failure: Error | undefined;

  constructor(connection: NatsConnection, subject: string, maxMessageSize: number) {
    const maxPayload = connection.info?.max_payload ?? 0;
    const limit =
      maxMessageSize > 0 && maxMessageSize < maxPayload
        ? { bytes: maxMessageSize, setting: "the stream's max_msg_size" }
        : { bytes: maxPayload, setting: "the server's max_payload" };
    this.#connection = connection;
    this.#route = { subject, replySubject: createInbox(), limit };
    onConnectionFault(connection, `publish to ${subject}`, (error) => this.#fail(error));
    subscribeToFrames(
      connection,
      this.#route.replySubject,
      (frame) => this.#takeConfirmation(frame),
      (reply) => this.#receiveOther(reply),
    );
  }

  async publish(messages: readonly OutgoingMessage[]): Promise<void> {
    const chunkEnds: number[] = [];
    for (const { commands, count } of encodeChunks(messages, this.#route)) {
      await this.#confirm(chunkEnds.at(-CHUNKS_IN_FLIGHT) ?? 0);
      sendCommands(this.#connection, commands);
      this.#sent += count;
      chunkEnds.push(this.#sent);
    }
    for (const end of chunkEnds.slice(-CHUNKS_IN_FLIGHT)) await this.#confirm(end);
  }

  close(): Promise<void> {
    return this.#connection.close();
  }

  async #confirm(count: number): Promise<void> {
    if (!this.#failure && this.#confirmed < count) {
      this.#awaited = count;
      const timer = setTimeout(
        () => this.#refuse(`no stream confirmed it within ${CONFIRM_TIMEOUT_MS / 1_000} s`),
        CONFIRM_TIMEOUT_MS,
      );
      await this.#progress.wait();
      clearTimeout(timer);
    }
    if (this.#failure) throw this.#failure;
  }

  #takeConfirmation({ text, payloadStart }: Frame): boolean {
    if (!text.startsWith(STORED, payloadStart)) return false;
    if (++this.#confirmed === this.#awaited) this.#progress.notify();
    return true;
  }

  #receiveOther(reply: Msg): void {
    if (reply.headers?.code === 503) {
      this.#refuse('no stream covers the subject, or its stream is not running');
    } else if (reply.headers?.hasError) {
      this.#refuse(reply.headers.status);
    } else {
      // Anything else is from a plain subscriber to the subject, and confirms nothing.
      const refusal = /^\{"error":.*?"description":"(.*?)"[,}]/.exec(reply.string());
      if (refusal) this.#refuse(`the stream refused a message: ${refusal[1]}`);
    }
  }

  #refuse(reason: string): void {
    this.#fail(new Error(`cannot publish to ${this.#route.subject}: ${reason}`));
  }

  #fail(error: Error): void {
    this.#failure ??= error;
    this.#progress.notify();
  }
}
