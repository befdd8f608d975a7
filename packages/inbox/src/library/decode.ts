import {
  canonicalJson,
  type Delivery,
  describeError,
  type Entry,
  type Flaw,
  type Inbox,
  isJsonInString,
  JSON_IN_A_STRING,
  MAX_MESSAGE_BYTES,
  nameFlaw,
  type Parked,
  parseJson,
  readJson,
  toPark,
} from '@acklast/core';
import { orderKeyOf } from '@acklast/postgres';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { safeMessage } from '../observe/redact.js';
import { atOnce, isAboutTheValue, isPromise, TRIES_WITHOUT_PROMISE } from './hooks.js';
import { partsOf, roundingsOf } from './json.js';
import { parkedContentOf } from './parked-content.js';
import { describeIssues, throwsAtOnce, validate } from './schema.js';
import type { AnyInboxOptions, Meta, Schemas } from './types.js';

/** What a handler is called with. `type` says which handler, where there are several. */
export interface Read {
  readonly value: unknown;
  readonly meta: Meta;
  readonly type: string | undefined;
}

/** A delivery on which a hook or the schema threw, perhaps only because of an outage. */
export interface Unread extends Parked {
  readonly thrown: unknown;
  readonly maxTries: number;
}

export function isUnread(entry: Entry): entry is Unread {
  return 'thrown' in entry;
}

export type Soon<T> = T | Promise<T>;

const SLICE = 32;

/** Decodes deliveries with the user's hooks, with no retries. `source` is the default source. */
export function decoderOf(options: AnyInboxOptions, source = options.name): Inbox<Read>['decode'] {
  const begin = (delivery: Delivery): Soon<Entry<Read>> =>
    read(options, delivery, metaOf(delivery, source));

  /**
   * Most promises of a schema are settled at once. Letting their callbacks run between slices frees
   * what each message took to decode, before the garbage collector has to copy it.
   */
  async function inSlices(deliveries: readonly Delivery[]): Promise<Entry<Read>[]> {
    const entries: Soon<Entry<Read>>[] = [];
    for (const delivery of deliveries)
      if (entries.push(begin(delivery)) % SLICE === 0) await Promise.resolve();
    return allOf(entries);
  }
  return (deliveries) =>
    deliveries.length > SLICE ? inSlices(deliveries) : allOf(deliveries.map(begin));
}

function allOf<T>(values: Soon<T>[]): Soon<T[]> {
  return values.some((value) => value instanceof Promise) ? Promise.all(values) : (values as T[]);
}

const LONG_INTEGER = '; an integer past 2^53 is read as a bigint';

function metaOf(delivery: Delivery & Pick<Entry, 'source'>, usualSource: string): Meta {
  const { headers = {}, messageId, timestamp, subject, position } = delivery.details ?? {};
  const key = delivery.key ?? undefined;
  const source = delivery.source ?? usualSource;
  return { key, headers, messageId, source, timestamp, subject, position };
}

/** Turns one delivery into an entry: it decodes the bytes, then applies the type's schema. */
function read(options: AnyInboxOptions, delivery: Delivery, meta: Meta): Soon<Entry<Read>> {
  const { decode, schemas, type: typeOf = typeField } = options;
  const { source } = meta;
  let sent: unknown;
  let hasBigint = false;

  function decodeBytes(): Soon<Entry<Read>> {
    if (!decode) {
      const parsed = readJson(delivery, parseJson);
      if (!('json' in parsed)) return park(parsed.detail, parsed.reason);
      hasBigint = parsed.hasBigint;
      return check(parsed.json);
    }
    const { payload } = delivery;
    if (payload && payload.length > MAX_MESSAGE_BYTES)
      return park(`the message is over ${MAX_MESSAGE_BYTES} bytes`, 'too_large');
    const bytes = payload && Buffer.from(payload.buffer, payload.byteOffset, payload.length);
    try {
      const decoded = decode(bytes, meta);
      if (!isPromise(decoded)) return check(decoded);
      return Promise.resolve(decoded).then(check, (error) => unread('decode', error, true));
    } catch (error) {
      return unread('decode', error, false);
    }
  }

  function check(decoded: unknown): Soon<Entry<Read>> {
    sent = decoded;
    return orPark(() =>
      schemas ? byType(schemas) : applySchema(options.schema as StandardSchemaV1),
    );
  }

  function orPark<T>(work: () => T): T | Parked {
    try {
      return work();
    } catch (error) {
      return park(describeError(error));
    }
  }

  function byType(schemas: Schemas): Soon<Entry<Read>> {
    const type = atOnce('type', typeOf(sent, meta));
    if (typeof type !== 'string' || type === '') return park('the message has no type');
    if (Object.hasOwn(schemas, type)) return applySchema(schemas[type] as StandardSchemaV1, type);
    const { otherTypes = 'retry' } = options;
    const id = idIfAny();
    if (otherTypes === 'retry' && id !== undefined && !nameFlaw(id)) return ofUnknownType(id, type);
    const parked = park(noHandlerFor(type));
    return otherTypes === 'ignore'
      ? { ...parked, id: undefined, orderKey: undefined, isIgnored: true }
      : parked;
  }

  /**
   * A message whose type has no handler. Its call will fail, so that a newer deploy can have the
   * next try. The hooks get the value as it was sent, since it has no schema.
   */
  function ofUnknownType(id: string, type: string): Entry<Read> {
    const content = canonicalJson(
      ifAny(() => atOnce('content', options.content?.(sent, meta))) ?? sent,
    );
    const value = { value: sent, meta, type };
    return {
      kind: 'message',
      id,
      content,
      value,
      weight: 1,
      delivery,
      source,
      orderKey: ifAny(() => keyOf(sent)),
    };
  }

  function applySchema(schema: StandardSchemaV1, type?: string): Soon<Entry<Read>> {
    // Taken before the schema runs, since a transform may change the value in place.
    const whole = options.content ? undefined : canonicalJson(sent);
    const rounded = hasBigint && roundingsOf(sent);
    function finish(result: StandardSchemaV1.Result<unknown>): Entry<Read> {
      if (result.issues) {
        const hint = isJsonInString(sent) ? `; ${JSON_IN_A_STRING}` : hasBigint ? LONG_INTEGER : '';
        return park(describeIssues(result.issues) + hint);
      }
      if (rounded && partsOf(result.value).some((part) => rounded.has(part)))
        return park(`the schema has rounded a number${LONG_INTEGER}`);
      return message({ value: result.value, meta, type }, whole);
    }
    return validate(
      schema,
      sent,
      (result) => orPark(() => finish(result)),
      (error) => orPark(() => unread('the schema', error, !throwsAtOnce(schema, sent))),
    );
  }

  function message(value: Read, whole: string | undefined): Entry<Read> {
    const id = idOf(value.value);
    if (id === undefined) return park('the ID is not a string, a bigint or a safe integer');
    const flaw = nameFlaw(id);
    if (flaw) return park(`the ID ${flaw.detail}`, flaw.reason);
    const narrowed = atOnce('content', options.content?.(value.value, meta));
    // Undefined would give every message the same content, and so hide conflicts.
    if (whole === undefined && narrowed === undefined)
      return park('content() must return a value', 'invalid', id);
    const content = whole ?? canonicalJson(narrowed);
    const orderKey = keyOf(value.value);
    return { kind: 'message', id, content, value, weight: 1, delivery, source, orderKey };
  }

  /** Refuses a number that is not a safe integer, since rounding could make two IDs equal. */
  function idOf(value: unknown): string | undefined {
    const id = atOnce('id', options.id(value, meta));
    const isExact = typeof id === 'string' || typeof id === 'bigint' || Number.isSafeInteger(id);
    return isExact ? String(id) : undefined;
  }

  function keyOf(value: unknown): string | undefined {
    return orderKeyOf(atOnce('key', options.key?.(value, meta)));
  }

  /** The ID of an invalid message, if it can be read, so that an operator can find the message. */
  function idIfAny(): string | undefined {
    return ifAny(() => idOf(sent));
  }

  function park(detail: string, reason: Flaw['reason'] = 'invalid', id = idIfAny()): Parked {
    const parked = toPark(delivery, { reason, detail }, id);
    const orderKey = options.onPark === 'continue' ? undefined : ifAny(() => keyOf(sent));
    return { ...parked, content: parkedContentOf(options, parked, sent, meta), source, orderKey };
  }

  function unread(what: string, thrown: unknown, isAsync: boolean): Parked | Unread {
    if (isAboutTheValue(thrown, isAsync)) return park(safeMessage(thrown));
    const maxTries = isAsync ? Infinity : TRIES_WITHOUT_PROMISE;
    return { ...park(`${what} failed: ${safeMessage(thrown)}`), thrown, maxTries };
  }

  return decodeBytes();
}

/** Calls a hook on a value that no schema has checked. Undefined if the hook throws. */
function ifAny<T>(hook: () => T): T | undefined {
  try {
    return hook();
  } catch {
    return undefined;
  }
}

export function noHandlerFor(type: string): string {
  return `no handler takes the type ${JSON.stringify(type.slice(0, 200))}`;
}

function typeField(value: unknown): unknown {
  return (value as { type?: unknown } | null)?.type;
}
