import { randomUUID } from 'node:crypto';

/** Stands in for a bigint's quotes until the text is made. No value of a user's can hold it. */
const BARE = randomUUID();
const QUOTED_BIGINT = new RegExp(`"${BARE}(-?\\d+)"`, 'g');

/**
 * `JSON.stringify` that writes a bigint's digits, and throws a TypeError on what it would mangle:
 * bytes, a Map, a Set, a promise, NaN or an infinity. Undefined for what it would leave out.
 */
export function toJson(value: unknown): string | undefined {
  let hasBigint = false;
  const text = JSON.stringify(value, function (this: Record<string, unknown>, name, item) {
    const kind = mangledKind(this[name]);
    if (kind)
      throw new TypeError(`${name ? `the field ${name}` : 'the value'} is ${kind}, not JSON`);
    if (typeof item !== 'bigint') return item;
    hasBigint = true;
    return `${BARE}${item}`;
  });
  return hasBigint ? text.replace(QUOTED_BIGINT, '$1') : text;
}

function mangledKind(value: unknown): string | undefined {
  if (typeof value === 'number') return Number.isFinite(value) ? undefined : String(value);
  if (typeof value !== 'object' || value === null) return undefined;
  if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) return 'bytes';
  const type = [Map, Set, Promise].find((each) => value instanceof each);
  return type && `a ${type.name}`;
}

/** From here on, JavaScript writes a number with an exponent, and nobody takes it for exact. */
const FIRST_WITH_EXPONENT = 1e21;

/** Whether `value` holds a number that looks like an integer, but may have lost its last digits. */
export function hasRoundedInteger(value: unknown): boolean {
  return partsOf(value).some((part) => {
    const size = typeof part === 'number' ? Math.abs(part) : 0;
    return size > Number.MAX_SAFE_INTEGER && size < FIRST_WITH_EXPONENT;
  });
}

/** The numbers that the bigints in `value` would be rounded to. */
export function roundingsOf(value: unknown): Set<unknown> {
  const bigints = partsOf(value).filter((part) => typeof part === 'bigint');
  return new Set(bigints.map(Number));
}

/** `value` and all that it holds, at any depth. */
export function partsOf(value: unknown): unknown[] {
  const parts = new Set([value]);
  for (const part of parts) {
    if (typeof part !== 'object' || part === null) continue;
    for (const inner of Object.values(part)) parts.add(inner);
  }
  return [...parts];
}
