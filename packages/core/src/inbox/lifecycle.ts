import type { Failure } from './message.js';

/** Final. Only ever written in the transaction that holds the handler's work. */
export type Processed =
  | { readonly state: 'PROCESSED'; readonly outcome: 'applied' }
  | {
      readonly state: 'PROCESSED';
      readonly outcome: 'refused';
      readonly reason: string;
      /** JSON. */
      readonly detail: string | undefined;
    };

/** Stored, and due after `delayMs`. */
export interface Received {
  readonly state: 'RECEIVED';
  readonly tries: number;
  readonly delayMs: number;
  readonly error: string | undefined;
}

/** Out of tries, until an operator retries it. */
export interface Parked {
  readonly state: 'PARKED';
  readonly error: string;
}

/** What a transaction may record about a message. */
export type Verdict = Processed | Received | Parked;

/** A message that a worker has in hand: straight from the broker, or leased from the store. */
export interface InHand {
  readonly state: 'NEW' | 'PROCESSING';
  readonly tries: number;
}

export type Step =
  | { readonly type: 'apply' }
  | { readonly type: 'refuse'; readonly reason: string; readonly detail?: string | undefined }
  | { readonly type: 'store' }
  | ({ readonly type: 'fail' } & Failure);

export interface RetryPolicy {
  readonly maxTries: number;
  readonly firstDelayMs: number;
  readonly maxDelayMs: number;
}

export const APPLIED: Processed = { state: 'PROCESSED', outcome: 'applied' };

export function refused(reason: string, detail: string | undefined): Processed {
  return { state: 'PROCESSED', outcome: 'refused', reason, detail };
}

/**
 * The states of an event ID:
 *
 *     NEW | PROCESSING --apply, refuse--> PROCESSED
 *     NEW | PROCESSING --store, fail----> RECEIVED, or PARKED on the last try
 *     RECEIVED ---------claim-----------> PROCESSING
 *     PROCESSING -------lease expires---> PROCESSING, under another worker's lease
 *
 * The last two need the database's clock and a row lock, so the store's `claim` makes them.
 */
export function advance({ tries }: InHand, step: Step, policy: RetryPolicy): Verdict {
  switch (step.type) {
    case 'apply':
      return APPLIED;
    case 'refuse':
      return refused(step.reason, step.detail);
    case 'store':
      return { state: 'RECEIVED', tries, delayMs: 0, error: undefined };
    case 'fail': {
      if (step.final || tries + 1 >= policy.maxTries) return { state: 'PARKED', error: step.error };
      const delayMs = delayAfter(tries + 1, policy);
      return { state: 'RECEIVED', tries: tries + 1, delayMs, error: step.error };
    }
  }
}

export function delayAfter(failedTries: number, policy: RetryPolicy): number {
  return Math.min(policy.firstDelayMs * 2 ** (failedTries - 1), policy.maxDelayMs);
}

/** Two crashes may be a neighbour's doing, or a deployment's. */
const MIN_CRASHES = 3;

/** Gives up on a message once `maxTries` processes, and at least three, have died with it in hand. */
export function afterCrashes(crashes: number, policy: RetryPolicy): Failure | undefined {
  if (crashes < Math.max(policy.maxTries, MIN_CRASHES)) return undefined;
  return { error: `the process died or hung ${crashes} times while handling it`, final: true };
}
