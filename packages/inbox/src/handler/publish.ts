import { type OutboxMessage, refuseUnknownOptions, type TraceContext } from '@acklast/core';
import { toJson } from '../library/json.js';

/** Leaves room for headers within the 1 MiB that brokers take by default. */
const MAX_PUBLISH_BYTES = 1000 * 1000;
const MAX_KEY_BYTES = 1024;

/** A message that no broker takes would hold up the outbox for ever, so it fails its handler. */
export function outboxMessage(
  id: string,
  value: unknown,
  options: { readonly key?: unknown },
  trace: TraceContext | undefined,
): OutboxMessage {
  refuseUnknownOptions('tx.publish', options, ['key']);
  const { key } = options;
  const payload = toJson(value);
  if (payload === undefined) throw new TypeError('tx.publish needs a JSON value');
  if (Buffer.byteLength(payload) > MAX_PUBLISH_BYTES) {
    throw new RangeError(`tx.publish takes at most ${MAX_PUBLISH_BYTES} bytes of JSON`);
  }
  if (key !== undefined && (typeof key !== 'string' || Buffer.byteLength(key) > MAX_KEY_BYTES)) {
    throw new TypeError(`a tx.publish key is a string of at most ${MAX_KEY_BYTES} bytes`);
  }
  return { id, key: key?.toWellFormed(), payload, trace };
}
