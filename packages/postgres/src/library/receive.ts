import {
  BatchError,
  describeError,
  type Entry,
  type Handler,
  type Marker,
  type Observer,
  type ParkReason,
  parseJson,
  type Result,
} from '@acklast/core';
import { sql } from '../database/sql.js';
import { despiteRaces, type Store } from '../inbox/store.js';
import type { Transaction } from '../inbox/transaction.js';
import { isUnread } from './decode.js';
import { HandlerFailure } from './failure.js';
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
  store: Store<Transaction>,
  handler: Handler<M, Transaction>,
  entry: Entry<M>,
  observe: Observer,
): Promise<ReceiveResult> {
  if (isUnread(entry)) throw entry.thrown;
  if (entry.kind === 'rejection') throw new InvalidMessageError(entry.reason, entry.detail);
  const started = performance.now();
  let stored: Marker | undefined;
  try {
    const settlement = await despiteRaces(() =>
      store.settle(handler, [entry], {
        // A sender's retry waits for its first try, rather than run the handler beside it.
        async before(session) {
          await session.run(sql`SELECT pg_advisory_xact_lock(hashtextextended(${entry.id}, 0))`);
        },
        after(_, tx) {
          stored = tx.known.get(entry.id);
        },
      }),
    );
    observe({ type: 'settled', settlement, durationMs: performance.now() - started });
    const result = settlement.results[0] as Result;
    if (result === 'duplicate') return { status: result, ...outcomeOf(stored as Marker) };
    if ('kind' in result) return { status: 'conflict', detail: result.detail };
    if (result.state === 'RECEIVED') return { status: 'received' };
    if (result.outcome === 'applied') return { status: 'applied' };
    return { status: 'refused', reason: result.reason, detail: detailOf(result.detail) };
  } catch (error) {
    throw error instanceof HandlerFailure || error instanceof BatchError ? error.cause : error;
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
