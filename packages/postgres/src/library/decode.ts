import { createHash } from 'node:crypto';
import {
  canonicalJson,
  type Delivery,
  describeError,
  type Entry,
  nameFlaw,
  readJson,
  reject,
} from '@acklast/core';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { InboxOptions } from './types.js';

type Reader<Message> = Pick<InboxOptions<Message>, 'schema' | 'id' | 'content' | 'key'>;

/** Reads deliveries with the user's schema and functions. What any of them throws on is invalid. */
export function decoderOf<Message>(
  reader: Reader<Message>,
): (deliveries: readonly Delivery[]) => Entry<Message>[] | Promise<Entry<Message>[]> {
  return (deliveries) => {
    const entries = deliveries.map((delivery) => decode(reader, delivery));
    return entries.some((entry) => entry instanceof Promise)
      ? Promise.all(entries)
      : (entries as Entry<Message>[]);
  };
}

function decode<Message>(
  reader: Reader<Message>,
  delivery: Delivery,
): Entry<Message> | Promise<Entry<Message>> {
  const read = readJson(delivery);
  if (!('json' in read)) return reject(delivery, read);
  const invalid = (error: unknown): Entry<Message> =>
    reject(delivery, { reason: 'invalid', detail: describeError(error) });
  try {
    // Taken before the schema runs, since a transform may change the value in place.
    const whole = reader.content ? undefined : canonicalJson(read.json);
    const finish = (result: StandardSchemaV1.Result<Message>): Entry<Message> =>
      result.issues
        ? reject(
            delivery,
            { reason: 'invalid', detail: describeIssues(result.issues) },
            idIfAny(reader, read.json),
          )
        : toEntry(reader, delivery, result.value, whole);
    const result = reader.schema['~standard'].validate(read.json);
    return result instanceof Promise ? result.then(finish).catch(invalid) : finish(result);
  } catch (error) {
    return invalid(error);
  }
}

function toEntry<Message>(
  reader: Reader<Message>,
  delivery: Delivery,
  value: Message,
  whole: string | undefined,
): Entry<Message> {
  const given = reader.id(value);
  // JSON.parse has rounded any larger number, which could make two IDs one.
  if (typeof given !== 'string' && !Number.isSafeInteger(given)) {
    return reject(delivery, {
      reason: 'invalid',
      detail: 'the ID is neither a string nor a safe integer',
    });
  }
  const id = String(given);
  const flaw = nameFlaw(id);
  if (flaw) return reject(delivery, { ...flaw, detail: `the ID ${flaw.detail}` });

  const narrowed = reader.content?.(value);
  // Either would give every message the same content, and so hide a conflict.
  if (whole === undefined && (narrowed === undefined || narrowed instanceof Promise)) {
    const detail = 'content() must return a value, and not a promise';
    return reject(delivery, { reason: 'invalid', detail }, id);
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

function orderKeyOf(key: string | number | null | undefined): string | undefined {
  if (key === null || key === undefined) return undefined;
  const text = String(key);
  return nameFlaw(text) ? createHash('sha256').update(text).digest('base64') : text;
}

/** So that an operator can find an invalid message by its ID. */
function idIfAny<Message>({ id }: Reader<Message>, json: unknown): unknown {
  try {
    const given = id(json as Message);
    return Number.isSafeInteger(given) ? String(given) : given;
  } catch {
    return undefined;
  }
}

function describeIssues(issues: readonly StandardSchemaV1.Issue[]): string {
  return issues
    .slice(0, 3)
    .map(({ path = [], message }) => {
      const names = path.map((part) => String(typeof part === 'object' ? part.key : part));
      return `${names.join('.') || 'message'}: ${message}`;
    })
    .join('; ');
}
