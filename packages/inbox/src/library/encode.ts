import { types } from 'node:util';
import {
  type Observer,
  type OutgoingMessage,
  PartlyConfirmedError,
  type Publisher,
  parseJson,
  type Route,
  UnsendableError,
} from '@acklast/core';
import { safeMessage } from '../observe/redact.js';
import { tracedPublisher } from '../observe/spans.js';
import { isAboutTheValue, isPromise, TRIES_WITHOUT_PROMISE } from './hooks.js';
import type { OutboxOptions } from './types.js';

type Encode = NonNullable<OutboxOptions['encode']>;

const MANY_FAILURES = 8;
const SLOW_FAILURES_MS = 1000;

/** The relay's `publisherFor`, for a library's inbox or outbox. */
export function relayTo(
  { publisher, encode }: OutboxOptions,
  observe: Observer,
): () => Publisher | undefined {
  const traced = publisher && tracedPublisher(publisher);
  const relayed = traced && encode ? encoding(traced, encode, { to: publisher?.name }) : traced;
  let isSilent = relayed !== undefined;
  return () => {
    const message = 'published messages wait in the outbox until a process with a publisher runs';
    if (!isSilent) observe({ type: 'warning', message });
    isSilent = true;
    return relayed;
  };
}

/** Runs `encode` at send time, so that an outage of a schema registry fails no transaction. */
function encoding(publisher: Publisher, encode: Encode, route: Route): Publisher {
  const { description, at } = publisher;
  /** How often `encode` has thrown synchronously, by message ID. */
  const throws = new Map<string | undefined, number>();

  async function encoded(message: OutgoingMessage): Promise<OutgoingMessage> {
    const { id, key, headers = {} } = message;
    let isAsync = false;
    let payload: unknown;
    try {
      payload = encode(parseJson(message.payload as string).json, { ...route, key, headers });
      isAsync = isPromise(payload);
      payload = await payload;
    } catch (error) {
      if (!isAsync) throws.set(id, (throws.get(id) ?? 0) + 1);
      const isLasting =
        isAboutTheValue(error, isAsync) || (throws.get(id) ?? 0) >= TRIES_WITHOUT_PROMISE;
      throw isLasting ? new UnsendableError(safeMessage(error), []) : new Error(safeMessage(error));
    }
    if (payload === null || types.isUint8Array(payload)) return { ...message, payload };
    throw new UnsendableError('encode must return bytes, or null', []);
  }

  /** A failure to encode holds back only its key. Many slow failures count as an outage. */
  async function publish(messages: readonly OutgoingMessage[]): Promise<void> {
    const originals = new Map<OutgoingMessage, OutgoingMessage>();
    const held: OutgoingMessage[] = [];
    const heldKeys = new Set<string | undefined>();
    const failures: unknown[] = [];
    let failingMs = 0;
    const isDown = (): boolean => failures.length >= MANY_FAILURES && failingMs > SLOW_FAILURES_MS;
    for (const message of messages) {
      if (isDown() || heldKeys.has(message.key)) {
        held.push(message);
        continue;
      }
      const startedAt = performance.now();
      try {
        originals.set(await encoded(message), message);
      } catch (error) {
        if (error instanceof UnsendableError) {
          // Alone it is parked, and an operator's retry gets new tries.
          if (messages.length === 1) throws.delete(message.id);
          throw new UnsendableError(error, messages);
        }
        failures.push(error);
        failingMs += performance.now() - startedAt;
        held.push(message);
        if (message.key !== undefined) heldKeys.add(message.key);
      }
    }
    if (originals.size > 0) {
      await publisher.publish([...originals.keys()]).catch((error: unknown) => {
        if (!(error instanceof PartlyConfirmedError)) throw error;
        const unconfirmed = [...error.unconfirmed.map((each) => originals.get(each)), ...held];
        throw Object.assign(error, { unconfirmed });
      });
    }
    if (held.length > 0) throw new PartlyConfirmedError(failures[0], held, { confined: !isDown() });
    // The counts of messages that were sent in the end would otherwise pile up.
    if (throws.size > 10_000) throws.clear();
  }

  return {
    description,
    waitsPerKey: publisher.waitsPerKey,
    publish,
    at: at && ((other) => encoding(at(other), encode, { ...route, ...other })),
    close: () => publisher.close(),
  };
}
