import type { Delivery } from '../inbox/broker.js';
import { isJsonObject, readJson } from '../inbox/json.js';
import { type Entry, type Flaw, nameFlaw, toPark } from '../inbox/message.js';
import { isJsonInString, JSON_IN_A_STRING } from '../inbox/wrappers.js';
import type { Fields } from './doubts.js';
import { contentOf, type LineInput, type StockEvent, toLine } from './event.js';
import { Respelling } from './respell.js';
import { MAX_UNITS } from './schemas.js';
import { type Aliases, NO_ALIASES } from './spelling.js';
import { validate } from './validate.js';

const ALIAS_ADVICE = '; `acklast aliases set` says what a word means';

/** Checks a delivery's spelling and shape, then its key. */
export function decodeStockEvent(delivery: Delivery, aliases = NO_ALIASES): Entry<StockEvent> {
  const read = readJson(delivery);
  if (!('json' in read)) return toPark(delivery, read);
  const { json } = read;
  if (!isJsonObject(json)) return toPark(delivery, notAnObject(json));
  if (!isPlainReserve(json)) return decodeAnySpelling(delivery, json, aliases);
  return keyed(delivery, json, { type: 'reserve', lines: [toLine(json)] });
}

function notAnObject(json: unknown): Flaw {
  const list = Array.isArray(json) ? ': it is a list, so send each event by itself' : '';
  const why = isJsonInString(json) ? `: ${JSON_IN_A_STRING}` : list;
  return { reason: 'invalid', detail: `the message is not a JSON object${why}` };
}

/** A short cut for the commonest event. It accepts nothing that the long way would read otherwise. */
function isPlainReserve(json: Fields): json is Fields & LineInput {
  const { eventId, type, sku, units, location } = json;
  const size = 3 + (type === 'reserve' ? 1 : 0) + (isName(location) ? 1 : 0);
  return (
    Object.keys(json).length === size &&
    isName(eventId) &&
    isName(sku) &&
    Number.isInteger(units) &&
    (units as number) > 0 &&
    (units as number) <= MAX_UNITS
  );
}

function isName(value: unknown): boolean {
  return typeof value === 'string' && !nameFlaw(value);
}

function decodeAnySpelling(delivery: Delivery, json: Fields, aliases: Aliases): Entry<StockEvent> {
  const { fields, doubts, isPlain, wantsAlias } = new Respelling(json, aliases);
  const event: StockEvent | Flaw =
    doubts.length > 0 ? { reason: 'invalid', detail: doubts.join('; ') } : validate(fields);
  const formerContent = firstReleaseContent(json, fields);
  if ('detail' in event) {
    const detail = wantsAlias ? event.detail + ALIAS_ADVICE : event.detail;
    const parked = toPark(delivery, { ...event, detail }, fields.eventId);
    return { ...parked, formerContent, readWith: aliases };
  }
  const entry = keyed(delivery, fields, event);
  // 0.1.0 parked "never" and "any", so even in the plain spelling they may have been discarded.
  return isPlain && !formerContent ? entry : { ...entry, formerContent, readWith: aliases };
}

/** 0.1.0 took `null` for "never" and "any". Its markers must still match a replay, in either spelling. */
function firstReleaseContent(json: Fields, fields: Fields): string | undefined {
  const endless = json.ttlSeconds === null || fields.ttlSeconds === 'never';
  const blind = json.expected === null || fields.expected === 'any';
  if (!(fields.type === 'hold' ? endless : fields.type === 'count' && blind)) return undefined;
  const event = validate({ ...fields, ttlSeconds: 'never', expected: 'any' });
  return 'detail' in event ? undefined : contentOf(event, true);
}

function keyed(delivery: Delivery, fields: Fields, value: StockEvent): Entry<StockEvent> {
  const id = fields.eventId as string;
  const bare = fields.type === undefined && fields.lines === undefined;
  if (bare && delivery.key !== undefined && delivery.key !== fields.sku) {
    const found = delivery.key === null ? 'missing' : JSON.stringify(delivery.key.slice(0, 300));
    const detail = `the key is ${found}, and must be the SKU ${JSON.stringify(fields.sku)}`;
    return toPark(delivery, { reason: 'key_mismatch', detail }, id);
  }
  const weight = value.lines.length || 1;
  return { kind: 'message', id, content: contentOf(value), value, weight, delivery };
}

/** The key to publish an event under: its hold, else its only SKU, else its ID. */
export function publishKey(entry: Entry<StockEvent>): string | undefined {
  if (entry.kind === 'message') {
    const event = entry.value;
    if ('holdId' in event) return event.holdId;
    return event.lines.length === 1 ? event.lines[0]?.sku : entry.id;
  }
  // The ledger may have an alias by which it understands the event, and then the key counts.
  const read = readJson(entry.delivery);
  if (!('json' in read) || !isJsonObject(read.json)) return undefined;
  const { holdId, sku } = new Respelling(read.json, NO_ALIASES).fields;
  return [holdId, sku, entry.id].find(isName) as string | undefined;
}
