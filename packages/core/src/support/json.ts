import { type Flaw, MAX_MESSAGE_BYTES } from '../commit/message.js';
import type { Delivery } from '../commit/source.js';
import { describeError } from './errors.js';
import { wrapperOf } from './wrappers.js';

const MAX_DEPTH = 200;
const MAX_DIGITS = 1000;

// Fatal, because replacing bad bytes would make two different IDs equal.
const utf8 = new TextDecoder('utf-8', { fatal: true });

interface Parsed {
  /** With a bigint for each integer that a number cannot hold. */
  readonly json: unknown;
  readonly hasBigint: boolean;
}

export function readJson<T>(delivery: Delivery, parse: (text: string) => T): T | Flaw {
  const { text } = delivery;
  const size = text === undefined ? delivery.payload?.length : (delivery.size ?? text.length);
  if (!size) return { reason: 'invalid', detail: 'the message has no value' };
  if (size > MAX_MESSAGE_BYTES) {
    return { reason: 'too_large', detail: `the message is over ${MAX_MESSAGE_BYTES} bytes` };
  }
  try {
    return parse(text ?? utf8.decode(delivery.payload as Uint8Array));
  } catch (error) {
    if (error instanceof RangeError) return { reason: 'too_large', detail: error.message };
    const what = error instanceof SyntaxError ? 'not JSON' : 'not UTF-8';
    const why =
      wrapperOf(delivery.payload as Uint8Array) ??
      (error instanceof SyntaxError && describeError(error));
    return { reason: 'invalid', detail: why ? `${what}: ${why}` : what };
  }
}

const MAY_HAVE_LONG_INTEGER = /(?:^|[:,[])\s*-?\d{16}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|(-?\d+)(?:\.0+(?!\d))?([\d.eE+-]*)/g;

/** Puts in quotes each integer of valid JSON that `JSON.parse` would round. */
export function quoteLongIntegers(text: string): string {
  if (!MAY_HAVE_LONG_INTEGER.test(text)) return text;
  return text.replace(STRING_OR_NUMBER, (token, digits?: string, rest?: string) =>
    digits && !rest && !Number.isSafeInteger(Number(digits)) ? `"${digits}"` : token,
  );
}

type Container = Record<string, unknown>;

export function parseJson(text: string): Parsed {
  const json: unknown = JSON.parse(text);
  if (!mayBeRounded(json, 0)) return { json, hasBigint: false };
  const quoted = quoteLongIntegers(text);
  if (quoted === text) return { json, hasBigint: false };
  // The two readings differ exactly where a number was rounded.
  const root = { json };
  const pairs: [Container, Container][] = [[root, { json: JSON.parse(quoted) }]];
  for (const [rounded, exact] of pairs) {
    for (const [name, value] of Object.entries(rounded)) {
      const digits = exact[name];
      if (isContainer(value)) pairs.push([value, digits as Container]);
      else if (typeof value === 'number' && typeof digits === 'string') {
        if (digits.length > MAX_DIGITS)
          throw new RangeError(`a number is over ${MAX_DIGITS} digits`);
        rounded[name] = BigInt(digits);
      }
    }
  }
  return { json: root.json, hasBigint: true };
}

/** Five times as fast as searching the text. A value that is nested too deep gives true. */
function mayBeRounded(value: unknown, depth: number): boolean {
  if (typeof value === 'number') return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  if (!isContainer(value)) return false;
  if (depth > MAX_DEPTH) return true;
  if (Array.isArray(value)) return value.some((item) => mayBeRounded(item, depth + 1));
  for (const name in value) if (mayBeRounded(value[name], depth + 1)) return true;
  return false;
}

function isContainer(value: unknown): value is Container {
  return typeof value === 'object' && value !== null;
}

export function isJsonObject(value: unknown): value is Container {
  return isContainer(value) && !Array.isArray(value);
}

const NEEDS_NO_ESCAPE = /^[ !#-[\]-\ud7ff]*$/;

/** `JSON.stringify` for a string, in a third of the time. */
export function jsonString(text: string): string {
  return NEEDS_NO_ESCAPE.test(text) ? `"${text}"` : JSON.stringify(text);
}

/** JSON with sorted keys and no white space. Throws a RangeError past 200 levels of nesting. */
export function canonicalJson(value: unknown, depth = 0): string {
  if (depth > MAX_DEPTH) throw new RangeError(`nested more than ${MAX_DEPTH} levels deep`);
  if (typeof value === 'string') return jsonString(value);
  if (typeof value === 'bigint') return value.toString();
  if (typeof value !== 'object' || value === null) return JSON.stringify(value) ?? 'null';
  const inner = (item: unknown): string => canonicalJson(item, depth + 1);
  if ('toJSON' in value && typeof value.toJSON === 'function') return inner(value.toJSON());
  if (Array.isArray(value)) return `[${value.map(inner).join(',')}]`;
  // JSON.stringify would make every Map and Set equal, and so hide a conflict.
  if (value instanceof Map || value instanceof Set) return inner([...value].map(inner).sort());
  // `+=` would leave a tree of small strings, which the garbage collector must copy until the commit.
  const fields: string[] = [];
  for (const name of Object.keys(value).sort()) {
    const item = (value as Container)[name];
    if (item !== undefined) fields.push(`${jsonString(name)}:${inner(item)}`);
  }
  return `{${fields.join(',')}}`;
}
