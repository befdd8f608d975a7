import {
  APPLIED,
  type Applied,
  type Attempt,
  BatchError,
  type HandledBatch,
  type Handler,
  Handling,
  type Message,
  type Observer,
} from '@acklast/core';
import { systemClock as clock, sql, type Transaction } from '@acklast/postgres';
import { describeFailure } from '../handler/failure.js';
import { GuardedTransaction } from '../handler/guards.js';
import { functionsHideLocks } from '../handler/hidden-locks.js';
import type { Thrown } from '../handler/savepoint.js';
import { Scope } from '../handler/scope.js';
import { Watch } from '../handler/watch.js';
import { inHandlerSpan } from '../observe/spans.js';
import { type Choice, type Choices, choicesOf, waitForResume } from './choices.js';
import { noHandlerFor, type Read } from './decode.js';
import type { Jobs } from './jobs.js';
import type { InboxSettings } from './settings.js';
import type { AnyInboxOptions, BatchTransaction, Meta } from './types.js';

export interface HandlerContext extends InboxSettings {
  readonly options: AnyInboxOptions;
  readonly jobs: Jobs;
  readonly observe: Observer;
  /** Ends the running calls, without using up a try of their messages. */
  readonly abandon?: AbortSignal;
}

/**
 * How long a call waits for a lock in a transaction that it shares with other calls. It is short
 * because PostgreSQL restarts the timeout each time that a busy row passes to a new holder.
 */
const GIVE_WAY = sql`SET LOCAL lock_timeout = '1ms'`;
/** Past this many savepoints in one transaction, PostgreSQL slows every session. */
const MAX_SAVEPOINTS = 64;

/** A transaction takes no more calls at this age, so that locks and acknowledgements wait less. */
export const TRANSACTION_MS = 100;

export function userHandler(context: HandlerContext, attempt: Attempt): Handler<Read, Transaction> {
  return {
    handle(messages, tx, batch) {
      const { options, timeoutMs, abandon } = context;
      const watch = new Watch(timeoutMs, abandon);
      const handling = new Handling(tx, attempt, context);
      let calls = 0;
      const nextScope: NextScope = (only, prepares = false) =>
        new Scope(tx, { options, place: calls++, batch, only, prepares, watch });
      const handled = context.batched
        ? handling.allAtOnce(messages, (round) => runBatch(round, nextScope(), context))
        : runEach(messages, tx, handling, nextScope, context);
      return handled.finally(() => watch.close());
    },
  };
}

type NextScope = (only?: Message, prepares?: boolean) => Scope;

/** Calls `handle` for one message after another, until the transaction is full. */
async function runEach(
  messages: readonly Message<Read>[],
  { session }: Transaction,
  handling: Handling,
  nextScope: NextScope,
  context: HandlerContext,
): Promise<HandledBatch> {
  const deadline = clock.now() + TRANSACTION_MS;
  const givesWay = messages.length > 1;
  if (givesWay && (await functionsHideLocks(session, context.options)))
    return { results: [], gaveWay: true };
  const savepoints = { all: 0, mostInACall: 1 };
  const isFull = (): boolean =>
    clock.now() > deadline || savepoints.all + savepoints.mostInACall > MAX_SAVEPOINTS;

  /** Undefined if the call must run again in a transaction of its own. */
  async function run(
    message: Message<Read>,
    prepares = true,
  ): Promise<Applied | Choice | undefined> {
    const scope = nextScope(message, prepares);
    const failure = await callOne(message, scope, context);
    const { savepoint, jobs } = scope;
    savepoints.all += savepoint.count;
    savepoints.mostInACall = Math.max(savepoints.mostInACall, savepoint.count);
    // Alone, the call would not have met these errors, so it is void even if it caught them.
    const isVoid = (givesWay && savepoint.metLock) || savepoint.wasOutdated || jobs.namedNeighbour;
    if (!failure && !scope.choice && !isVoid) {
      // Most calls have nothing to wait for, and an `await` would cost each of them two promises.
      const kept = scope.keep();
      if (kept) await kept;
      return appliedBy(scope, message);
    }
    await savepoint.undo();
    if (savepoint.wasOutdated) return run(message, false);
    return isVoid ? undefined : choiceAfter(message, scope, failure);
  }

  if (givesWay) session.defer(GIVE_WAY);
  const handled = await handling.oneByOne(messages, run, isFull);
  if (givesWay) session.defer(sql`SET LOCAL lock_timeout TO DEFAULT`);
  return handled;
}

/** Thrown to end a handler that has called `refuse`, `park` or `retryAfter`. */
class Unwind extends Error {}

function isFault({ error }: Thrown): boolean {
  return !(error instanceof Unwind);
}

/** Calls the handler, and returns its failure. Under `receive` it runs in the caller's context. */
function call(
  messages: readonly Message<Read>[],
  scope: Scope,
  context: HandlerContext,
  handler: () => unknown,
): Promise<Thrown | undefined> {
  const caller = messages[0]?.caller;
  const run = (): Promise<Thrown | undefined> =>
    inHandlerSpan(context.options.name, messages, () => scope.lifetime.run(handler), isFault);
  return caller ? caller(run) : run();
}

function appliedBy({ reply }: Scope, message: Message | undefined): Applied {
  return message?.caller ? { kind: 'applied', reply } : APPLIED;
}

/** What `handle` gets as `tx`. */
class MessageTransaction extends GuardedTransaction {
  readonly eventId: string;
  readonly meta: Meta;
  readonly refuse: Choices<never>['refuse'];
  readonly park: Choices<never>['park'];
  readonly retryAfter: Choices<never>['retryAfter'];

  constructor(scope: Scope, jobs: Jobs, message: Message<Read>, choose: (choice: Choice) => never) {
    const { trace } = message.delivery;
    super(scope, jobs, trace);
    const choices = choicesOf(scope, trace, choose);
    this.eventId = message.id;
    this.meta = message.value.meta;
    this.refuse = choices.refuse;
    this.park = choices.park;
    this.retryAfter = choices.retryAfter;
  }
}

function callOne(
  message: Message<Read>,
  scope: Scope,
  context: HandlerContext,
): Promise<Thrown | undefined> {
  const { value, type } = message.value;
  const { handle, handlers } = context.options;
  function choose(chosen: Choice): never {
    scope.choice ??= chosen;
    throw new Unwind(chosen.kind === 'refused' ? `refused: ${chosen.reason}` : chosen.error);
  }
  const handed = new MessageTransaction(scope, context.jobs, message, choose);
  const handler =
    handlers && Object.hasOwn(handlers, type as string) ? handlers[type as string] : handle;
  return call([message], scope, context, () => {
    if (!handler) throw new Error(noHandlerFor(type as string));
    return handler(value, handed);
  });
}

/** What becomes of a message whose call was undone. */
function choiceAfter(message: Message, scope: Scope, failure: Thrown | undefined): Choice {
  // A choice stands even if the handler caught it, or made it on seeing a statement fail.
  if (scope.choice && !scope.lifetime.misused) return scope.choice;
  const cause = failure?.error;
  return (
    waitForResume(message, failure) ?? { kind: 'failed', error: describeFailure(cause), cause }
  );
}

/** If the handler refuses, parks or delays messages, this undoes its writes and returns them. */
async function runBatch(
  messages: readonly Message<Read>[],
  scope: Scope,
  context: HandlerContext,
): Promise<Applied | Map<Message<Read>, Choice>> {
  const choices = new Map<Message<Read>, Choice>();
  let byValue: Map<unknown, Message<Read>> | undefined;
  function messageOf(value: unknown): Message<Read> {
    byValue ??= new Map(messages.map((message) => [message.value.value, message]));
    // Equal strings, or tombstones, cannot be told apart.
    const message =
      typeof value === 'object' && value ? byValue.get(value) : onlyOne(messages, value);
    if (message) return message;
    throw scope.misuse(
      'tx takes one of the messages that the handler was given, each as an object of its own',
    );
  }
  function choicesFor(value: unknown): Choices<void> {
    const message = messageOf(value);
    return choicesOf(scope, message.delivery.trace, (choice) => void choices.set(message, choice));
  }
  const handed = Object.assign(new GuardedTransaction(scope, context.jobs, undefined), {
    metaOf: (value) => messageOf(value).value.meta,
    refuse: (value, ...given) => choicesFor(value).refuse(...given),
    park: (value, reason) => choicesFor(value).park(reason),
    retryAfter: (value, ...given) => choicesFor(value).retryAfter(...given),
  } satisfies Partial<BatchTransaction<unknown>>);
  const values = messages.map((message) => message.value.value);
  const failure = await call(messages, scope, context, () =>
    context.options.handleBatch?.(values, handed),
  );
  if (scope.jobs.namedNeighbour) {
    const why =
      'a batch has cancelled or enqueued one of its own messages, so it runs again in halves';
    throw new BatchError(new Error(why), { costsTry: false });
  }
  if (!failure && choices.size === 0) await scope.keep();
  else await scope.savepoint.undo();
  if (!failure) return choices.size > 0 ? choices : appliedBy(scope, messages[0]);
  const wait = waitForResume(messages[0] as Message, failure);
  if (wait) return new Map(messages.map((message) => [message, wait]));
  throw new BatchError(failure.error, { costsTry: true, message: describeFailure(failure.error) });
}

function onlyOne(messages: readonly Message<Read>[], value: unknown): Message<Read> | undefined {
  const equal = messages.filter((message) => message.value.value === value);
  return equal.length === 1 ? equal[0] : undefined;
}
