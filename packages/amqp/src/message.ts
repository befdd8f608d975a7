// How a message's key, ID and trace context travel in AMQP properties, in both directions.
import type { Delivery, OutgoingMessage, TraceContext } from '@acklast/core';
import type { ConsumeMessage, MessagePropertyHeaders, Options } from 'amqplib';

export interface AmqpDelivery extends Delivery {
  readonly payload: Buffer;
  /** Means something only to `owner`, the subscription that delivered it. */
  readonly tag: number;
  readonly owner: object;
  /** How many bytes the connection had read by then. */
  readonly mark: number;
}

/** Keeps only what is needed, so that amqplib's three objects per message die young. */
export function toDelivery(message: ConsumeMessage, owner: object, mark: number): AmqpDelivery {
  const { headers } = message.properties;
  return {
    payload: message.content,
    key: textOf(headers?.key),
    trace: traceOf(headers),
    tag: message.fields.deliveryTag,
    owner,
    mark,
  };
}

/** amqplib encodes all of a message's headers into 64 KiB, and does not check that they fit. */
const MAX_HEADER_BYTES = 16 * 1024;

/**
 * amqplib makes the headers the prototype of another object, which is very slow for a new object
 * each time. It encodes them at once and leaves out what is undefined, so one serves every message.
 */
const sharedHeaders: Record<string, string | undefined> = {};

/** Good only until the next call. */
export function publishOptions({ key, id, trace }: OutgoingMessage): Options.Publish {
  if (!fits(key)) throw new Error(`a key on RabbitMQ has at most ${MAX_HEADER_BYTES} bytes`);
  // A trace comes from a producer, and an absurd one must not hold up its message.
  const traced = fits(trace?.traceparent) && fits(trace?.tracestate) ? trace : undefined;
  sharedHeaders.key = key;
  sharedHeaders.traceparent = traced?.traceparent;
  sharedHeaders.tracestate = traced?.tracestate;
  // Without `mandatory`, RabbitMQ confirms a message that reached no queue.
  return { mandatory: true, persistent: true, messageId: id, headers: sharedHeaders };
}

function fits(header: string | undefined): boolean {
  return header === undefined || Buffer.byteLength(header) <= MAX_HEADER_BYTES;
}

function traceOf(headers: MessagePropertyHeaders | undefined): TraceContext | undefined {
  const traceparent = textOf(headers?.traceparent);
  if (traceparent === undefined) return undefined;
  return { traceparent, tracestate: textOf(headers?.tracestate) };
}

/** Other clients send text as bytes, and a numeric key as a number. */
function textOf(header: unknown): string | undefined {
  if (typeof header === 'string' || header === undefined) return header;
  if (header === null) return undefined;
  if (typeof header !== 'object' || Buffer.isBuffer(header)) return String(header);
  // A table or a list is no key, but it is present, so it must fail the check of the key.
  return '\0';
}
