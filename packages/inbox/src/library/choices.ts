// What a handler can do with a message other than apply it.
import {
  type Failed,
  type Message,
  PausedError,
  type Refused,
  type TraceContext,
} from '@acklast/core';
import { storable } from '@acklast/postgres';
import { outboxMessage } from '../handler/publish.js';
import type { Thrown } from '../handler/savepoint.js';
import type { Scope } from '../handler/scope.js';
import { toJson } from './json.js';
import type { RefusalOptions } from './types.js';

export type Choice = Failed | Refused;

const MAX_DELAY_MS = 365 * 24 * 60 * 60 * 1000;
const PAUSED_DELAY_MS = 5000;

/** A handler that calls a paused inbox, such as the ledger, is retried without using a try. */
export function waitForResume(
  { caller }: Message,
  failure: Thrown | undefined,
): Failed | undefined {
  if (caller || !(failure?.error instanceof PausedError)) return undefined;
  return { kind: 'failed', error: failure.error.message, choice: PAUSED_DELAY_MS };
}

export interface Choices<T> {
  refuse(reason: string, detail?: unknown, options?: RefusalOptions): T;
  park(reason: string): T;
  retryAfter(delayMs: number, reason?: string): T;
}

/** The choices for one message. Each checks its arguments, and passes the result to `choose`. */
export function choicesOf<T>(
  scope: Scope,
  trace: TraceContext | undefined,
  choose: (choice: Choice) => T,
): Choices<T> {
  const noticeOf = ({ publish, ...options }: RefusalOptions): Refused['notice'] =>
    outboxMessage(scope.tx.outbox.nextId(), publish, options, trace);
  return {
    refuse(reason, detail, options) {
      scope.lifetime.checkOpen();
      return choose({
        kind: 'refused',
        reason: storable(String(reason)),
        detail: toJson(detail, { describesErrors: true }),
        notice: options === undefined ? undefined : noticeOf(options),
      });
    },
    park(reason) {
      scope.lifetime.checkOpen();
      return choose({ kind: 'failed', error: String(reason), choice: 'park' });
    },
    retryAfter(delayMs, reason = 'the handler asked to be tried later') {
      scope.lifetime.checkOpen();
      if (typeof delayMs !== 'number' || !(delayMs >= 0 && delayMs <= MAX_DELAY_MS))
        throw scope.misuse('tx.retryAfter takes a number of milliseconds, up to a year');
      return choose({ kind: 'failed', error: String(reason), choice: delayMs });
    },
  };
}
