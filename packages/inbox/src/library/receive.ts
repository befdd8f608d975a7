import { AsyncLocalStorage } from 'node:async_hooks';
import { types } from 'node:util';
import {
  type Delivery,
  describeError,
  type Entry,
  exactText,
  type Marker,
  type Message,
  parseJson,
  type Result,
  refuseUnknownOptions,
  SettingsError,
} from '@acklast/core';
import { isUnread } from './decode.js';
import { InvalidMessageError } from './hooks.js';
import { hasRoundedInteger, toJson } from './json.js';
import type { ReceiveOptions, ReceiveResult, StoredOutcome } from './types.js';

export function payloadOf(message: unknown): Uint8Array {
  if (types.isUint8Array(message)) return message;
  if (typeof message === 'string' && !message.isWellFormed()) {
    throw new InvalidMessageError('invalid', 'the text contains a lone surrogate');
  }
  if (typeof message === 'string') return Buffer.from(message);
  if (hasRoundedInteger(message)) {
    const detail = 'a number past 2^53 may have been rounded; pass the bytes or text as they came';
    throw new InvalidMessageError('invalid', detail);
  }
  try {
    return Buffer.from(toJson(message) ?? '');
  } catch (error) {
    throw new InvalidMessageError('invalid', describeError(error));
  }
}

function textOf(value: unknown): string {
  if (ArrayBuffer.isView(value))
    return exactText(new Uint8Array(value.buffer, value.byteOffset, value.byteLength));
  return exactText(types.isAnyArrayBuffer(value) ? new Uint8Array(value) : String(value));
}

/** A Map, or the Headers of a fetch Request, has no properties of its own to read. */
function headersIn(method: string, headers: unknown): [string, unknown][] {
  const pairs =
    Symbol.iterator in Object(headers)
      ? [...(headers as unknown[])]
      : Object.entries(headers ?? {});
  if (pairs.every((pair) => Array.isArray(pair) && pair.length === 2))
    return pairs as [string, unknown][];
  throw new SettingsError(`${method}: headers must be an object, a Map or a request's Headers`);
}

export function deliveryFrom(method: string, message: unknown, given: ReceiveOptions): Delivery {
  refuseUnknownOptions(method, given, ['key', 'headers', 'messageId']);
  const [key, messageId] = (['key', 'messageId'] as const).map((name) => {
    const value = given[name];
    if (value === undefined || value === null) return undefined;
    const text = textOf(value);
    // Every plain object gives this text, so they would all count as the same key or ID.
    if (typeof value === 'object' && text === '[object Object]')
      throw new SettingsError(`${method}: ${name} must be text or bytes, and not an object`);
    return text;
  });
  const sent = headersIn(method, given.headers).filter(
    ([, value]) => value !== undefined && value !== null,
  );
  const headers = Object.fromEntries(sent.map(([name, value]) => [name, textOf(value)]));
  return {
    payload: payloadOf(message),
    key,
    details: { headers, messageId, timestamp: Date.now() },
  };
}

/** Settles one message for a caller that has its own way of trying again. */
export async function receiveEntry<M>(
  entry: Entry<M>,
  submit: (message: Message<M>) => Promise<Result>,
): Promise<ReceiveResult<unknown>> {
  if (isUnread(entry)) throw entry.thrown;
  if (entry.kind === 'parked' && entry.isIgnored) return { status: 'ignored' };
  if (entry.kind === 'parked') throw new InvalidMessageError(entry.reason, entry.detail);
  const result = await submit({ ...entry, caller: AsyncLocalStorage.snapshot() });
  switch (result.kind) {
    case 'applied':
      if (result.reply === undefined) return { status: 'applied' } as ReceiveResult;
      return { status: 'applied', value: result.reply };
    case 'refused':
      return { status: 'refused', reason: result.reason, detail: detailOf(result.detail) };
    case 'duplicate':
      return { status: 'duplicate', ...outcomeOf(result.marker as Marker) };
    case 'parked':
      return {
        status: result.reason === 'conflict' ? 'conflict' : 'parked',
        detail: result.detail,
      };
    case 'stored':
      return { status: 'received' };
    case 'failed':
      throw result.cause;
    case 'gone':
      throw new Error('only a stored or parked message can pass to someone else');
  }
}

function outcomeOf({ outcome, reason, detail }: Marker): StoredOutcome {
  return outcome === 'refused'
    ? { outcome, reason: reason ?? '', detail: detailOf(detail) }
    : { outcome };
}

function detailOf(json: string | null | undefined): unknown {
  return json ? parseJson(json).json : undefined;
}
