// How a message's key, ID and trace context travel in AMQP properties, in both directions.
import type { Delivery, OutgoingMessage, TraceContext } from '@acklast/core';
import type { ConsumeMessage, MessagePropertyHeaders, Options } from 'amqplib';

export interface AmqpDelivery extends Delivery {
  readonly payload: Buffer;
  /** Means something only on the channel that delivered it. */
  readonly tag: number;
  readonly owner: object;
}

/** Keeps only what is needed, so that amqplib's three objects per message die young. */
export function toDelivery(message: ConsumeMessage, owner: object): AmqpDelivery {
  const { headers } = message.properties;
  return {
    payload: message.content,
    key: textOf(headers?.key),
    trace: traceOf(headers),
    tag: message.fields.deliveryTag,
    owner,
  };
}

export function publishOptions({ key, id, trace }: OutgoingMessage): Options.Publish {
  return {
    // Without this, RabbitMQ confirms a message that reached no queue.
    mandatory: true,
    persistent: true,
    messageId: id,
    // amqplib leaves out a header that is undefined.
    headers: { key, traceparent: trace?.traceparent, tracestate: trace?.tracestate },
  };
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
