// How a delivery's key, trace context and details are read from AMQP properties.
import type { Delivery, DeliveryDetails, TraceContext } from '@acklast/core';
import type { ConsumeMessage, MessageProperties, MessagePropertyHeaders } from 'amqplib';

/** A time in seconds would be after the year 5000, so its producer wrote milliseconds. */
const MAX_SECONDS = 1e11;

/** Neighbours mostly have one routing key, and can then keep one string alive between them. */
let lastRoutingKey = '';

/** Keeps only what is needed, so that amqplib's three objects per message mostly die young. */
export class AmqpDelivery implements Delivery {
  readonly payload: Buffer;
  readonly key: string | undefined;
  readonly trace: TraceContext | undefined;
  /** Means something only to `owner`, the subscription that delivered it. */
  readonly tag: number;
  readonly owner: object;
  /** How many bytes the connection had read by then. */
  readonly mark: number;
  readonly #routingKey: string;
  /** The properties are kept only if they say more than a key and an ID. */
  readonly #propertiesOrId: MessageProperties | string | undefined;

  constructor({ content, fields, properties }: ConsumeMessage, owner: object, mark: number) {
    this.payload = content;
    this.key = textOf(properties.headers?.key);
    this.trace = traceOf(properties.headers);
    this.tag = fields.deliveryTag;
    this.owner = owner;
    this.mark = mark;
    if (fields.routingKey !== lastRoutingKey) lastRoutingKey = fields.routingKey;
    this.#routingKey = lastRoutingKey;
    this.#propertiesOrId = saysMore(properties) ? properties : properties.messageId;
  }

  get details(): DeliveryDetails {
    const kept = this.#propertiesOrId;
    const properties: Partial<MessageProperties> =
      typeof kept === 'object' ? kept : { messageId: kept, headers: { key: this.key } };
    const { headers, messageId, timestamp, contentType, correlationId, type } = properties;
    const entries = [
      ...Object.entries({ 'content-type': contentType, correlation_id: correlationId, type }),
      ...Object.entries(headers ?? {}),
    ].filter(([, value]) => value !== undefined && value !== null);
    return {
      headers: Object.fromEntries(entries.map(([name, value]) => [name, headerText(value)])),
      messageId,
      timestamp: timestamp === undefined ? undefined : toMilliseconds(timestamp),
      subject: this.#routingKey,
    };
  }
}

function saysMore(properties: MessageProperties): boolean {
  const { headers, timestamp, contentType, correlationId, type } = properties;
  for (const name in headers) if (name !== 'key' || typeof headers.key !== 'string') return true;
  return (timestamp ?? contentType ?? correlationId ?? type) !== undefined;
}

function toMilliseconds(timestamp: number): number {
  return timestamp < MAX_SECONDS ? timestamp * 1000 : timestamp;
}

/** A table or a list becomes JSON. */
function headerText(header: unknown): string {
  const value = plain(header);
  if (typeof value !== 'object') return String(value);
  try {
    return JSON.stringify(value, function (this: Record<string, unknown>, name) {
      return plain(this[name]);
    });
  } catch {
    // It is nested deeper than the stack.
    return '';
  }
}

/** Turns bytes, and amqplib's tagged times and decimals, into text or a number. */
function plain(field: unknown): unknown {
  if (Buffer.isBuffer(field)) return field.toString();
  if (typeof field !== 'object' || field === null) return field;
  const { '!': tag, value } = field as { '!'?: unknown; value?: unknown };
  if (tag === 'timestamp' && typeof value === 'number') {
    return new Date(toMilliseconds(value)).toJSON() ?? value;
  }
  const { digits, places } = (value ?? {}) as { digits?: unknown; places?: unknown };
  const isDecimal = tag === 'decimal' && typeof digits === 'number' && typeof places === 'number';
  return isDecimal ? Number(`${digits}e-${places}`) : field;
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
