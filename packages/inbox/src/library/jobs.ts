// `enqueue` and `cancel`, for both an inbox and a handler's `tx`.
import { types } from 'node:util';
import {
  type Entry,
  type Inbox,
  type Message,
  nameFlaw,
  refuseUnknownOptions,
  SettingsError,
  type TraceContext,
} from '@acklast/core';
import { cancelling, enqueueing, type JoinedWrite } from '@acklast/postgres';
import { currentScope } from '../handler/lifetime.js';
import { activeTrace } from '../observe/spans.js';
import { decoderOf, isUnread, noHandlerFor, type Read, type Soon } from './decode.js';
import { InvalidMessageError } from './hooks.js';
import { deliveryFrom } from './receive.js';
import type { AnyInboxOptions, EnqueueOptions, EnqueueResult, MessageId } from './types.js';

/** Runs writes in the order of the calls. Returns the write's status, or '' with no write. */
export type JobWriter = (write: Soon<JoinedWrite | undefined>) => Promise<string>;

export class Jobs {
  readonly #options: AnyInboxOptions;
  readonly #decode: Inbox<Read>['decode'];

  constructor(options: AnyInboxOptions) {
    this.#options = options;
    this.#decode = decoderOf(options);
  }

  async enqueue(
    writer: JobWriter,
    message: unknown,
    given: EnqueueOptions = {},
    trace?: TraceContext,
  ): Promise<EnqueueResult> {
    refuseUnknownOptions('enqueue', given, ['at', 'key', 'headers', 'messageId']);
    const { at, ...meta } = given;
    if (
      at !== undefined &&
      !(types.isDate(at) && at.getUTCFullYear() >= 1970 && at.getUTCFullYear() <= 9999)
    )
      throw new SettingsError('enqueue: at must be a valid Date, from 1970 to 9999');
    let id = '';
    const toWrite = ([entry]: Entry<Read>[]): JoinedWrite | undefined => {
      const job = this.#fit(entry as Entry<Read>);
      id = job.id;
      if (this.#isInHand(id, 'enqueue')) return undefined;
      return enqueueing(job, at, this.#options.keepContent === true);
    };
    const delivery = deliveryFrom('enqueue', message, meta);
    const read = this.#decode([{ ...delivery, trace: activeTrace() ?? trace }]);
    const word = await writer(read instanceof Promise ? read.then(toWrite) : toWrite(read));
    return { id, status: (word || 'duplicate') as EnqueueResult['status'] };
  }

  async cancel(writer: JobWriter, given: MessageId): Promise<boolean> {
    if (typeof given !== 'string' && typeof given !== 'bigint' && !Number.isSafeInteger(given))
      throw new SettingsError('cancel: the ID must be a string, a bigint or a safe integer');
    const id = String(given);
    const cannotWait = nameFlaw(id) || this.#isInHand(id, 'cancel');
    return (await writer(cannotWait ? undefined : cancelling(id))) === 'true';
  }

  #fit(entry: Entry<Read>): Message<Read> {
    if (isUnread(entry)) throw entry.thrown;
    if (entry.kind === 'parked') throw new InvalidMessageError(entry.reason, entry.detail);
    const { type } = entry.value;
    if (type === undefined || Object.hasOwn(this.#options.handlers ?? {}, type)) return entry;
    throw new InvalidMessageError('invalid', noHandlerFor(type));
  }

  /**
   * Whether the message `id` is in the calling handler's own transaction, so that its rows are not
   * up to date. Unless the call is for that message alone, it is undone, and runs again in a
   * smaller transaction.
   */
  #isInHand(id: string, verb: 'enqueue' | 'cancel'): boolean {
    const scope = currentScope.getStore();
    if (scope?.call.options !== this.#options || !scope.call.batch.get(id)) return false;
    const { only, batch } = scope.call;
    if (only ? only.id !== id : batch.messages.length > 1) scope.jobs.namedNeighbour = true;
    else if (verb === 'enqueue')
      throw scope.misuse(
        'a handler cannot enqueue the ID that it is handling; give the next message an ID of its own',
      );
    return true;
  }
}
