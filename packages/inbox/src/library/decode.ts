import { createHash } from 'node:crypto';
import {
  canonicalJson,
  type Delivery,
  delayAfter,
  describeError,
  type Entry,
  type Inbox,
  isJsonInString,
  JSON_IN_A_STRING,
  nameFlaw,
  type Parked,
  parseJson,
  readJson,
  toPark,
} from '@acklast/core';
import { systemClock } from '@acklast/postgres';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { partsOf, roundingsOf } from './json.js';
import { describeIssues, isAboutTheValue, validate } from './schema.js';
import type { InboxSettings } from './settings.js';
import type { InboxOptions } from './types.js';

type Reader<Message> = Pick<InboxOptions<Message>, 'schema' | 'id' | 'content' | 'key'>;

/** The schema's promise was rejected, as by a lookup that is down. That says nothing of the message. */
export interface Unread extends Parked {
  readonly thrown: unknown;
}

export function isUnread(entry: Entry): entry is Unread {
  return 'thrown' in entry;
}

export type Decoder<Message> = (
  deliveries: readonly Delivery[],
) => Entry<Message>[] | Promise<Entry<Message>[]>;

/** Reads deliveries with the user's schema and functions, once. */
export function decoderOf<Message>(reader: Reader<Message>): Decoder<Message> {
  return (deliveries) => {
    const entries = deliveries.map((delivery) => decode(reader, delivery));
    return entries.some((entry) => entry instanceof Promise)
      ? Promise.all(entries)
      : (entries as Entry<Message>[]);
  };
}

/**
 * Reads what is unread again, as the retry policy says. Its ID and key are not known, so it cannot be
 * stored meanwhile, and the messages behind it wait.
 */
export function patiently<Message>(
  decoder: Decoder<Message>,
  { retry, observe }: InboxSettings,
): Inbox<Message>['decode'] {
  return async (deliveries, signal = new AbortController().signal) => {
    const entries = await decoder(deliveries);
    for (let tries = 1; tries < retry.maxTries; tries++) {
      const unread = entries.filter(isUnread);
      const [first] = unread;
      if (!first) break;
      observe({ type: 'warning', message: first.detail, error: first.thrown });
      await systemClock.sleep(delayAfter(tries, retry), signal);
      if (signal.aborted) break;
      const again = await decoder(unread.map((entry) => entry.delivery));
      for (const [index, entry] of entries.entries()) {
        if (isUnread(entry)) entries[index] = again.shift() as Entry<Message>;
      }
    }
    return entries;
  };
}

function decode<Message>(
  reader: Reader<Message>,
  delivery: Delivery,
): Entry<Message> | Promise<Entry<Message>> {
  const read = readJson(delivery, parseJson);
  if (!('json' in read)) return toPark(delivery, read);
  const { json, hasBigint } = read;
  const invalid = (detail: string): Parked =>
    toPark(delivery, { reason: 'invalid', detail }, idIfAny(reader, json));
  const failed = (error: unknown): Parked => invalid(describeError(error));
  const unread = (thrown: unknown): Parked | Unread =>
    isAboutTheValue(thrown)
      ? failed(thrown)
      : { ...invalid(`the schema failed: ${describeError(thrown)}`), thrown };
  try {
    // Taken before the schema runs, since a transform may change the value in place.
    const whole = reader.content ? undefined : canonicalJson(json);
    const rounded = hasBigint && roundingsOf(json);
    const finish = (result: StandardSchemaV1.Result<Message>): Entry<Message> => {
      if (result.issues) {
        const hint = isJsonInString(json) ? `; ${JSON_IN_A_STRING}` : hasBigint ? LONG_INTEGER : '';
        return invalid(describeIssues(result.issues) + hint);
      }
      if (rounded && partsOf(result.value).some((part) => rounded.has(part))) {
        return invalid(`the schema has rounded a number${LONG_INTEGER}`);
      }
      return toEntry(reader, delivery, result.value, whole);
    };
    const result = validate(reader.schema, json);
    return result instanceof Promise ? result.then(finish, unread).catch(failed) : finish(result);
  } catch (error) {
    return failed(error);
  }
}

const LONG_INTEGER = '; an integer past 2^53 is read as a bigint';

function toEntry<Message>(
  reader: Reader<Message>,
  delivery: Delivery,
  value: Message,
  whole: string | undefined,
): Entry<Message> {
  const given = reader.id(value);
  if (typeof given !== 'string' && !isInteger(given)) {
    return toPark(delivery, {
      reason: 'invalid',
      detail: 'the ID is not a string, a bigint or a safe integer',
    });
  }
  const id = String(given);
  const flaw = nameFlaw(id);
  if (flaw) return toPark(delivery, { ...flaw, detail: `the ID ${flaw.detail}` });

  const narrowed = reader.content?.(value);
  // Either would give every message the same content, and so hide a conflict.
  if (whole === undefined && (narrowed === undefined || narrowed instanceof Promise)) {
    const detail = 'content() must return a value, and not a promise';
    return toPark(delivery, { reason: 'invalid', detail }, id);
  }
  const content = whole ?? canonicalJson(narrowed);
  return {
    kind: 'message',
    id,
    content,
    value,
    weight: 1,
    delivery,
    orderKey: orderKeyOf(reader.key?.(value)),
  };
}

/** A larger number has been rounded, which could make two IDs one. */
function isInteger(value: unknown): boolean {
  return typeof value === 'bigint' || Number.isSafeInteger(value);
}

function orderKeyOf(key: string | number | bigint | null | undefined): string | undefined {
  if (key === null || key === undefined) return undefined;
  const text = String(key);
  return nameFlaw(text) ? createHash('sha256').update(text).digest('base64') : text;
}

/** So that an operator can find an invalid message by its ID. */
function idIfAny<Message>({ id }: Reader<Message>, json: unknown): unknown {
  try {
    const given = id(json as Message);
    return isInteger(given) ? String(given) : given;
  } catch {
    return undefined;
  }
}
