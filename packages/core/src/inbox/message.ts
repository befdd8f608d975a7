import type { Delivery } from './broker.js';
import { describeError } from './errors.js';

export const MAX_MESSAGE_BYTES = 1024 * 1024;
export const MAX_NAME_BYTES = 256;
const MAX_DEPTH = 200;

export const PARK_REASONS = [
  'conflict',
  'invalid',
  'key_mismatch',
  'too_large',
  'handler_failed',
] as const;
export type ParkReason = (typeof PARK_REASONS)[number];

/** A delivery that was read and is fit to handle. */
export interface Message<V = unknown> {
  readonly kind: 'message';
  readonly id: string;
  /** Canonical JSON. Under one ID, equal content is a duplicate and other content a conflict. */
  readonly content: string;
  readonly value: V;
  /** Its share of the batch's `weight` limit. */
  readonly weight: number;
  readonly delivery: Delivery;
  /** Messages with one order key are handled in order. */
  readonly orderKey?: string | undefined;
  /** Set on a message claimed from the store, whose ID is therefore on record already. */
  readonly lease?: Lease | undefined;
  /** Set once the message has sunk a transaction, so that the next one does not run it. */
  failure?: Failure | undefined;
}

export interface Lease {
  readonly token: string;
  /** Failed tries so far. */
  readonly tries: number;
}

export interface Failure {
  readonly error: string;
  /** No further try is allowed. */
  readonly final: boolean;
}

/** A delivery to keep for an operator. */
export interface Rejection {
  readonly kind: 'rejection';
  readonly reason: ParkReason;
  readonly detail: string;
  /** Present when the ID could be read. */
  readonly id: string | undefined;
  readonly content?: string | undefined;
  readonly delivery: Delivery;
}

export type Entry<V = unknown> = Message<V> | Rejection;

export interface Flaw {
  readonly reason: 'invalid' | 'too_large' | 'key_mismatch';
  readonly detail: string;
}

export function reject(delivery: Delivery, { reason, detail }: Flaw, id?: unknown): Rejection {
  const readable = typeof id === 'string' && !nameFlaw(id);
  return { kind: 'rejection', reason, detail, id: readable ? id : undefined, delivery };
}

// Fatal, because replacing bad bytes would make two different IDs equal.
const utf8 = new TextDecoder('utf-8', { fatal: true });

export function readJson({ payload }: Delivery): { readonly json: unknown } | Flaw {
  if (!payload?.length) return { reason: 'invalid', detail: 'the message has no value' };
  if (payload.length > MAX_MESSAGE_BYTES) {
    return { reason: 'too_large', detail: `the message is over ${MAX_MESSAGE_BYTES} bytes` };
  }
  try {
    return { json: JSON.parse(utf8.decode(payload)) };
  } catch (error) {
    const detail = error instanceof SyntaxError ? `not JSON: ${describeError(error)}` : 'not UTF-8';
    return { reason: 'invalid', detail };
  }
}

export function byteLength(text: string): number {
  return new TextEncoder().encode(text).length;
}

/** Why PostgreSQL could not keep `name` as an exact, indexed key, if it could not. */
export function nameFlaw(name: string): Flaw | undefined {
  if (name === '') return { reason: 'invalid', detail: 'is empty' };
  if (name.includes('\0')) return { reason: 'invalid', detail: 'contains NUL' };
  if (!name.isWellFormed()) return { reason: 'invalid', detail: 'contains a lone surrogate' };
  if (name.length * 3 > MAX_NAME_BYTES && byteLength(name) > MAX_NAME_BYTES) {
    return { reason: 'too_large', detail: `is over ${MAX_NAME_BYTES} bytes` };
  }
  return undefined;
}

/** JSON with sorted keys and no white space. Throws a RangeError past 200 levels of nesting. */
export function canonicalJson(value: unknown, depth = 0): string {
  if (depth > MAX_DEPTH) throw new RangeError(`nested more than ${MAX_DEPTH} levels deep`);
  if (typeof value === 'bigint') return value.toString();
  if (typeof value !== 'object' || value === null) return JSON.stringify(value) ?? 'null';
  const inner = (item: unknown): string => canonicalJson(item, depth + 1);
  if ('toJSON' in value && typeof value.toJSON === 'function') return inner(value.toJSON());
  if (Array.isArray(value)) return `[${value.map(inner).join(',')}]`;
  // JSON.stringify would make every Map and Set equal, and so hide a conflict.
  if (value instanceof Map || value instanceof Set) return inner([...value].map(inner).sort());
  const fields = Object.entries(value)
    .filter(([, item]) => item !== undefined)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, item]) => `${JSON.stringify(name)}:${inner(item)}`);
  return `{${fields.join(',')}}`;
}
