import type { z } from 'zod/v4';
import type { Delivery } from '../inbox/broker.js';
import { type Entry, type Flaw, nameFlaw, readJson, reject } from '../inbox/message.js';
import { contentOf, type LineInput, type StockEvent, sumLines, toLine } from './event.js';
import { DEFAULT_TTL_SECONDS, EVENT_FORMS, MAX_LINES, MAX_UNITS } from './schemas.js';

/** What any of the event forms parses to. */
type Fields = {
  readonly eventId: string;
  readonly type?: StockEvent['type'] | undefined;
  readonly holdId?: string;
  readonly ttlSeconds?: number | null | undefined;
  readonly expected?: number | null;
  readonly lines?: unknown[];
  readonly sku?: string | undefined;
  readonly location?: string | undefined;
};

type Forms = Readonly<Partial<Record<'many' | 'none', z.ZodType<Fields>>>> & {
  readonly one: z.ZodType<Fields>;
  readonly line?: z.ZodType<LineInput>;
};

const FORMS_BY_TYPE = new Map<unknown, Forms>(Object.entries(EVENT_FORMS));
const TYPES = [...FORMS_BY_TYPE.keys()].join(', ');
FORMS_BY_TYPE.set(undefined, EVENT_FORMS.reserve);

/** Checks a delivery's shape, then its key. */
export function decodeStockEvent(delivery: Delivery): Entry<StockEvent> {
  const read = readJson(delivery);
  if (!('json' in read)) return reject(delivery, read);
  if (typeof read.json !== 'object' || read.json === null || Array.isArray(read.json)) {
    return reject(delivery, { reason: 'invalid', detail: 'the message is not a JSON object' });
  }
  const raw = read.json as Record<string, unknown>;
  const fields = parse(raw);
  if ('detail' in fields) return reject(delivery, fields, raw.eventId);

  const bare = fields.type === undefined && fields.lines === undefined;
  if (bare && delivery.key !== undefined && delivery.key !== fields.sku) {
    const found = delivery.key === null ? 'missing' : JSON.stringify(delivery.key.slice(0, 300));
    const detail = `the key is ${found}, and must be the SKU ${JSON.stringify(fields.sku)}`;
    return reject(delivery, { reason: 'key_mismatch', detail }, fields.eventId);
  }

  const value = toEvent(fields);
  const weight = value.lines.length || 1;
  return {
    kind: 'message',
    id: fields.eventId,
    content: contentOf(value),
    value,
    weight,
    delivery,
  };
}

/** The key to publish an event under: its hold, else its only SKU, else its ID. */
export function publishKey(entry: Entry<StockEvent>): string | undefined {
  if (entry.kind === 'rejection') return entry.id;
  const event = entry.value;
  if ('holdId' in event) return event.holdId;
  return event.lines.length === 1 ? event.lines[0]?.sku : entry.id;
}

function parse(raw: Record<string, unknown>): Fields | Flaw {
  const forms = FORMS_BY_TYPE.get(raw.type);
  if (!forms) return { reason: 'invalid', detail: `type: expected one of ${TYPES}` };
  if (forms.many && Array.isArray(raw.lines) && raw.lines.length > MAX_LINES) {
    return { reason: 'too_large', detail: `lines: more than ${MAX_LINES}` };
  }
  const inline = raw.sku !== undefined || raw.units !== undefined || raw.location !== undefined;
  const form = raw.lines !== undefined ? forms.many : inline ? forms.one : forms.none;
  const result = (form ?? forms.one).safeParse(raw);
  if (!result.success) return flawOf(result.error.issues, []);
  const fields = result.data;
  const flaw =
    named('eventId', fields.eventId) ?? named('holdId', fields.holdId) ?? placeFlaw(fields);
  if (flaw) return flaw;
  return (fields.lines && forms.line && linesFlaw(fields.lines, forms.line)) || fields;
}

function linesFlaw(lines: readonly unknown[], schema: z.ZodType<LineInput>): Flaw | undefined {
  for (const [index, line] of lines.entries()) {
    const result = schema.safeParse(line);
    if (!result.success) return flawOf(result.error.issues, ['lines', index]);
    const flaw = placeFlaw(result.data);
    if (flaw) return { ...flaw, detail: `lines.${index}.${flaw.detail}` };
  }
  return undefined;
}

function placeFlaw({ sku, location }: Pick<Fields, 'sku' | 'location'>): Flaw | undefined {
  return named('sku', sku) ?? named('location', location);
}

function named(field: string, name: string | undefined): Flaw | undefined {
  const flaw = name === undefined ? undefined : nameFlaw(name);
  return flaw && { ...flaw, detail: `${field}: ${flaw.detail}` };
}

function flawOf(issues: readonly z.core.$ZodIssue[], at: readonly PropertyKey[]): Flaw {
  const detail = issues
    .slice(0, 3)
    .map(({ path, message }) => `${[...at, ...path].join('.') || 'event'}: ${message}`)
    .join('; ');
  return { reason: issues.every(isPastLimit) ? 'too_large' : 'invalid', detail };
}

function isPastLimit(issue: z.core.$ZodIssue): boolean {
  if (issue.code === 'too_small') return issue.minimum === -MAX_UNITS;
  return issue.code === 'too_big';
}

function toEvent(fields: Fields): StockEvent {
  const { type = 'reserve', holdId = '', ttlSeconds = DEFAULT_TTL_SECONDS } = fields;
  const inline = fields.sku === undefined ? [] : [toLine(fields as unknown as LineInput)];
  const lines = fields.lines ? sumLines(fields.lines as LineInput[]) : inline;
  switch (type) {
    case 'reserve':
    case 'adjust':
      return { type, lines };
    case 'hold':
      return { type, lines, holdId, ttlSeconds };
    case 'confirm':
    case 'release':
      return { type, lines, holdId };
    case 'count':
      return { type, lines, expected: fields.expected ?? null };
  }
}
