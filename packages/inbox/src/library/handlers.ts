import {
  APPLIED,
  type Applied,
  BatchError,
  type Failed,
  type Handler,
  Handling,
  type Message,
  type Pace,
  type Refused,
  STORED,
} from '@acklast/core';
import { type AnyPool, busyKeys, storable, systemClock, type Transaction } from '@acklast/postgres';
import { describeFailure } from '../handler/failure.js';
import { GuardedTransaction } from '../handler/guards.js';
import { Scope } from '../handler/scope.js';
import { toJson } from './json.js';
import type { InboxSettings } from './settings.js';
import type { BatchTransaction, InboxOptions, MessageTransaction } from './types.js';

export interface HandlerContext<M> extends InboxSettings {
  readonly pool: AnyPool;
  readonly pace: Pace;
  readonly handle: InboxOptions<M>['handle'];
  readonly handleBatch: InboxOptions<M>['handleBatch'];
}

/** A transaction of slow handlers commits what it has after this long, which frees their locks. */
const TRANSACTION_BUDGET_MS = 1000;

/** Stores each message, for `run` to handle later. */
export function storingHandler<M>(): Handler<M, Transaction> {
  return { handle: async (messages) => ({ results: messages.map(() => STORED) }) };
}

/** Runs the user's handler. */
export function userHandler<M>(context: HandlerContext<M>): Handler<M, Transaction> {
  return {
    async handle(messages, tx) {
      // A leased message is the first of its key, so it never waits.
      const keys = messages.flatMap((each) => (each.lease ? [] : (each.orderKey ?? [])));
      const busy = await busyKeys(tx, [...new Set(keys)]);
      const handling = new Handling(busy, context.retry, context.observe);
      const deadline = systemClock.now() + TRANSACTION_BUDGET_MS;
      const results = context.handle
        ? handling.oneByOne(
            messages,
            (message, place) => runOne(message, new Scope(context.pool, tx, place), context),
            () => systemClock.now() > deadline || (context.sideBySide && context.pace.isSlow),
          )
        : handling.allAtOnce(messages, (batch) => runBatch(batch, tx, context));
      return { results: await results };
    },
  };
}

function refusal(scope: Scope, reason: string, detail: unknown): Refused {
  scope.checkOpen();
  return { kind: 'refused', reason: storable(String(reason)), detail: toJson(detail) };
}

/** A handler that `receive` calls sees what its caller put in an AsyncLocalStorage. */
function forCaller<T>(message: Message | undefined, work: () => T): T {
  return message?.caller ? message.caller(work) : work();
}

/** Unwinds a handler that has called `refuse`. */
class Unwind extends Error {}

async function runOne<M>(
  message: Message<M>,
  scope: Scope,
  context: HandlerContext<M>,
): Promise<Applied | Refused | Failed> {
  const startedAt = systemClock.now();
  let refused: Refused | undefined;
  const handed: MessageTransaction = Object.assign(
    new GuardedTransaction(scope, message.delivery.trace),
    {
      eventId: message.id,
      refuse(reason: string, detail?: unknown): never {
        refused ??= refusal(scope, reason, detail);
        throw new Unwind(`refused: ${reason}`);
      },
    },
  );
  const failure = await forCaller(message, () =>
    scope.run(() => context.handle?.(message.value, handed), context.timeoutMs),
  );
  context.pace.note(systemClock.now() - startedAt);
  if (!failure && !refused) {
    await scope.keep();
    return APPLIED;
  }
  await scope.undo();
  // A refusal stands even if the handler caught it, or made it on seeing a statement fail.
  if (refused && !scope.misused) return refused;
  return { kind: 'failed', error: describeFailure(failure?.error), cause: failure?.error };
}

/** Returns the refusals. If there are any, the call's writes have been undone. */
async function runBatch<M>(
  messages: readonly Message<M>[],
  tx: Transaction,
  context: HandlerContext<M>,
): Promise<Map<Message<M>, Refused>> {
  const scope = new Scope(context.pool, tx, 0);
  const refusals = new Map<Message<M>, Refused>();
  let byValue: Map<M, Message<M>> | undefined;
  const handed: BatchTransaction<M> = Object.assign(new GuardedTransaction(scope, undefined), {
    refuse(value: M, reason: string, detail?: unknown): void {
      byValue ??= new Map(messages.map((message) => [message.value, message]));
      const message = byValue.get(value);
      if (!message)
        throw scope.misuse('tx.refuse takes one of the messages that the handler was given');
      refusals.set(message, refusal(scope, reason, detail));
    },
  });
  const values = messages.map((message) => message.value);
  const failure = await forCaller(messages[0], () =>
    scope.run(() => context.handleBatch?.(values, handed), context.timeoutMs),
  );
  if (!failure && refusals.size === 0) await scope.keep();
  else await scope.undo();
  if (!failure) return refusals;
  throw new BatchError(failure.error, { costsTry: true, message: describeFailure(failure.error) });
}
