import { AsyncLocalStorage } from 'node:async_hooks';
import {
  describeError,
  type Entry,
  type Marker,
  type Message,
  type ParkReason,
  parseJson,
  type Result,
} from '@acklast/core';
import { isUnread } from './decode.js';
import { hasRoundedInteger, toJson } from './json.js';
import type { ReceiveResult, StoredOutcome } from './types.js';

/** The message given to `receive` failed the schema or a limit. Nothing was stored. */
export class InvalidMessageError extends Error {
  override readonly name = 'InvalidMessageError';
  readonly reason: ParkReason;

  constructor(reason: ParkReason, detail: string) {
    super(detail);
    this.reason = reason;
  }
}

export function payloadOf(message: unknown): Uint8Array {
  if (message instanceof Uint8Array) return message;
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

/** Settles one message for a caller that has its own way of trying again. */
export async function receiveEntry<M>(
  entry: Entry<M>,
  submit: (message: Message<M>) => Promise<Result>,
): Promise<ReceiveResult> {
  if (isUnread(entry)) throw entry.thrown;
  if (entry.kind === 'parked') throw new InvalidMessageError(entry.reason, entry.detail);
  const result = await submit({ ...entry, caller: AsyncLocalStorage.snapshot() });
  switch (result.kind) {
    case 'applied':
      return { status: 'applied' };
    case 'refused':
      return { status: 'refused', reason: result.reason, detail: detailOf(result.detail) };
    case 'duplicate':
      return { status: 'duplicate', ...outcomeOf(result.marker as Marker) };
    case 'parked':
      return { status: 'conflict', detail: result.detail };
    case 'stored':
      return { status: 'received' };
    case 'failed':
      throw result.cause;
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
