import type { Delivery, OutgoingMessage, TraceContext } from '@acklast/core';
import { headers, type Msg, type MsgHdrs } from '@nats-io/transport-node';

/** What a header cannot carry: control characters, lone surrogates, blanks at an edge, nothing. */
const NOT_PLAIN = /[\p{Cc}\p{Cs}]|^\s|\s$|^$/u;
/** Room for the subject, which the server counts against a pull's bytes. */
const SUBJECT_BYTES = 64;

export interface NatsDelivery extends Delivery {
  readonly ackSubject: string;
  readonly size: number;
}

export interface Position {
  /** The message's sequence in its stream. */
  readonly sequence: number;
  /** Counts all that the consumer has sent to any worker, redeliveries included. */
  readonly delivery: number;
}

export function headersFor({ id, key, trace }: OutgoingMessage): MsgHdrs | undefined {
  if (id === undefined && key === undefined && !trace) return undefined;
  const fields = headers();
  if (id !== undefined) fields.append('Nats-Msg-Id', NOT_PLAIN.test(id) ? JSON.stringify(id) : id);
  if (key !== undefined) {
    const isPlain = !NOT_PLAIN.test(key);
    fields.append('key', isPlain ? key : JSON.stringify(key));
    // A header of its own marks the escape, so no key from another producer can look escaped.
    if (!isPlain) fields.append('key-encoding', 'json');
  }
  if (trace && !NOT_PLAIN.test(trace.traceparent)) {
    fields.append('traceparent', trace.traceparent);
    const state = trace.tracestate?.replaceAll('\t', ' ').trim() ?? '';
    if (!NOT_PLAIN.test(state)) fields.append('tracestate', state);
  }
  return fields;
}

/** The server passes on headers that the client will not parse, and a throw would end its reader. */
export function headersOf(message: Msg): MsgHdrs | undefined {
  try {
    return message.headers;
  } catch {
    return undefined;
  }
}

export function toDelivery(
  payload: Uint8Array,
  ackSubject: string,
  fields?: MsgHdrs,
): NatsDelivery {
  let size = SUBJECT_BYTES + ackSubject.length + payload.length;
  let key: string | undefined;
  let encoding: string | undefined;
  let traceparent: string | undefined;
  let tracestate: string | undefined;
  for (const [name, values] of fields ?? []) {
    for (const value of values) size += name.length + value.length;
    if (name === 'key') key = values[0];
    else if (name === 'key-encoding') encoding = values[0];
    // Go's propagators capitalise the names.
    else if (name === 'traceparent' || name === 'Traceparent') traceparent = values[0];
    else if (name === 'tracestate' || name === 'Tracestate') tracestate = values[0];
  }
  const trace: TraceContext | undefined =
    traceparent === undefined ? undefined : { traceparent, tracestate };
  return { payload, key: encoding === 'json' ? unescapeKey(key) : key, trace, ackSubject, size };
}

function unescapeKey(key: string | undefined): string | undefined {
  try {
    return key?.startsWith('"') ? (JSON.parse(key) as string) : key;
  } catch {
    return key;
  }
}

/** `$JS.ACK.stream.consumer.count.sequence.delivery.time.pending` */
const SHORT_ACK = /^(?:[^.]+\.){5}(\d+)\.(\d+)\.(\d+)\.\d+$/;
/** The same with a domain and an account before the stream, and perhaps more at the end. */
const LONG_ACK = /^(?:[^.]+\.){7}(\d+)\.(\d+)\.(\d+)\./;

function ackFields(ackSubject: string): RegExpExecArray | null {
  return SHORT_ACK.exec(ackSubject) ?? LONG_ACK.exec(ackSubject);
}

export function positionOf({ ackSubject }: NatsDelivery): Position {
  const fields = ackFields(ackSubject);
  return { sequence: Number(fields?.[1]), delivery: Number(fields?.[2]) };
}

/** When the stream stored the message, in milliseconds by the server's clock. */
export function storedAt({ ackSubject }: NatsDelivery): number {
  return Number(ackFields(ackSubject)?.[3]?.slice(0, -6));
}

/** Where to answer for a message that another worker was sent. */
export function ackSubjectFor(stream: string, consumer: string, position: Position): string {
  return `$JS.ACK.${stream}.${consumer}.1.${position.sequence}.${position.delivery}.0.0`;
}
