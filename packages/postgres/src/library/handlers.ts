import {
  advance,
  BatchError,
  type Handled,
  type Handler,
  type Message,
  type Step,
  type Verdict,
} from '@acklast/core';
import { systemClock } from '../clock.js';
import type { AnyPool } from '../database/port.js';
import { storable } from '../database/sql.js';
import { busyKeys } from '../inbox/pending.js';
import type { Transaction } from '../inbox/transaction.js';
import { describeFailure, HandlerFailure } from './failure.js';
import { GuardedTransaction } from './guards.js';
import { toJson } from './json.js';
import { Scope } from './scope.js';
import type { InboxSettings } from './settings.js';
import type { BatchTransaction, InboxOptions, MessageTransaction } from './types.js';

export interface HandlerContext<M> extends InboxSettings {
  readonly pool: AnyPool;
  readonly handle: InboxOptions<M>['handle'];
  readonly handleBatch: InboxOptions<M>['handleBatch'];
  /** Pass a handler's error on and store nothing, rather than store the message for another try. */
  readonly rethrow: boolean;
}

const APPLY: Step = { type: 'apply' };
const STORE: Step = { type: 'store' };
/** A transaction of slow handlers commits what it has after this long, which frees their locks. */
const TRANSACTION_BUDGET_MS = 1000;

/** Stores each message as RECEIVED, for `run` to handle later. */
export function storingHandler<M>(settings: InboxSettings): Handler<M, Transaction> {
  return {
    handle: async (messages) => ({
      verdicts: messages.map((each) => judge(each, STORE, settings)),
    }),
  };
}

/** Runs the user's handler. */
export function userHandler<M>(context: HandlerContext<M>): Handler<M, Transaction> {
  return {
    async handle(messages, tx) {
      // A leased message is the first of its key, so it never waits.
      const keys = messages.flatMap((each) => (each.lease ? [] : (each.orderKey ?? [])));
      const busy = await busyKeys(tx, [...new Set(keys)]);
      return (context.handle ? oneByOne : allAtOnce)(messages, tx, busy, context);
    },
  };
}

function judge(message: Message, step: Step, { retry, observe }: InboxSettings): Verdict {
  const { lease } = message;
  const verdict = advance(
    { state: lease ? 'PROCESSING' : 'NEW', tries: lease?.tries ?? 0 },
    step,
    retry,
  );
  if (step.type === 'fail') {
    observe({
      type: 'warning',
      message: `the handler failed: ${step.error}`,
      details: { eventId: message.id },
      error: step.cause,
    });
  }
  return verdict;
}

/** The step for a message that is not to be run now. */
function withoutRunning(
  { orderKey, failure }: Message,
  busy: ReadonlySet<string>,
): Step | undefined {
  if (orderKey !== undefined && busy.has(orderKey)) return STORE;
  return failure && { type: 'fail', ...failure };
}

function holdKey({ orderKey }: Message, verdict: Verdict, busy: Set<string>): void {
  if (verdict.state === 'RECEIVED' && orderKey !== undefined) busy.add(orderKey);
}

function refusal(scope: Scope, reason: string, detail: unknown): Step {
  scope.checkOpen();
  return { type: 'refuse', reason: storable(String(reason)), detail: toJson(detail) };
}

async function oneByOne<M>(
  messages: readonly Message<M>[],
  tx: Transaction,
  busy: Set<string>,
  context: HandlerContext<M>,
): Promise<Handled> {
  const verdicts: Verdict[] = [];
  const deadline = systemClock.now() + TRANSACTION_BUDGET_MS;
  for (const message of messages) {
    const verdict = judge(
      message,
      withoutRunning(message, busy) ??
        (await runOne(message, new Scope(context.pool, tx, verdicts.length), context)),
      context,
    );
    verdicts.push(verdict);
    holdKey(message, verdict, busy);
    if (systemClock.now() > deadline) break;
  }
  return { verdicts };
}

/** Unwinds a handler that has called `refuse`. */
class Refused extends Error {}

async function runOne<M>(
  message: Message<M>,
  scope: Scope,
  context: HandlerContext<M>,
): Promise<Step> {
  let refused: Step | undefined;
  const handed: MessageTransaction = Object.assign(
    new GuardedTransaction(scope, message.delivery.trace),
    {
      eventId: message.id,
      refuse(reason: string, detail?: unknown): never {
        refused ??= refusal(scope, reason, detail);
        throw new Refused(`refused: ${reason}`);
      },
    },
  );
  const failure = await scope.run(() => context.handle?.(message.value, handed), context.timeoutMs);
  if (!failure && !refused) {
    await scope.keep();
    return APPLY;
  }
  await scope.undo();
  // A refusal stands even if the handler caught it, or made it on seeing a statement fail.
  if (refused && !scope.misused) return refused;
  if (context.rethrow) throw new HandlerFailure('the handler failed', { cause: failure?.error });
  return {
    type: 'fail',
    error: describeFailure(failure?.error),
    final: false,
    cause: failure?.error,
  };
}

async function allAtOnce<M>(
  messages: readonly Message<M>[],
  tx: Transaction,
  busy: Set<string>,
  context: HandlerContext<M>,
): Promise<Handled> {
  const verdicts = new Map<Message<M>, Verdict>();
  for (const message of messages) {
    const step = withoutRunning(message, busy);
    if (!step) continue;
    const verdict = judge(message, step, context);
    verdicts.set(message, verdict);
    holdKey(message, verdict, busy);
  }
  for (let rest = messages; ; ) {
    rest = rest.filter((message) => !verdicts.has(message));
    const refusals = rest.length > 0 ? await runBatch(rest, tx, context) : undefined;
    if (!refusals?.size) break;
    for (const [message, step] of refusals) verdicts.set(message, judge(message, step, context));
  }
  return {
    verdicts: messages.map((message) => verdicts.get(message) ?? judge(message, APPLY, context)),
  };
}

/** Returns the refusals. If there are any, the call's writes have been undone. */
async function runBatch<M>(
  messages: readonly Message<M>[],
  tx: Transaction,
  context: HandlerContext<M>,
): Promise<Map<Message<M>, Step>> {
  const scope = new Scope(context.pool, tx, 0);
  const refusals = new Map<Message<M>, Step>();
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
  const failure = await scope.run(() => context.handleBatch?.(values, handed), context.timeoutMs);
  if (!failure && refusals.size === 0) await scope.keep();
  else await scope.undo();
  if (!failure) return refusals;
  if (context.rethrow) throw new HandlerFailure('the handler failed', { cause: failure.error });
  throw new BatchError(failure.error, { costsTry: true, message: describeFailure(failure.error) });
}
