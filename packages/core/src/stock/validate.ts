import type { z } from 'zod/v4';
import { type Flaw, nameFlaw } from '../inbox/message.js';
import type { Fields } from './doubts.js';
import { type LineInput, type StockEvent, sumLines, toLine } from './event.js';
import { DEFAULT_TTL_SECONDS, EVENT_FORMS, MAX_LINES, MAX_UNITS } from './schemas.js';
import { TYPES } from './spelling.js';

/** What any of the event forms parses to. */
type Valid = {
  readonly eventId: string;
  readonly type?: StockEvent['type'] | undefined;
  readonly holdId?: string;
  readonly ttlSeconds?: number | 'never' | undefined;
  readonly expected?: number | 'any';
  readonly lines?: unknown[] | undefined;
  readonly sku?: string | undefined;
  readonly location?: string | undefined;
};

type Forms = Readonly<Partial<Record<'many' | 'none', z.ZodType<Valid>>>> & {
  readonly one: z.ZodType<Valid>;
  readonly line?: z.ZodType<LineInput>;
};

const FORMS_BY_TYPE = new Map<unknown, Forms>(Object.entries(EVENT_FORMS));
FORMS_BY_TYPE.set(undefined, EVENT_FORMS.reserve);

/** Checks fields in their plain spelling against the schema and the limits. */
export function validate(fields: Fields): StockEvent | Flaw {
  const { type, lines, sku, units, location } = fields;
  const forms = FORMS_BY_TYPE.get(type);
  if (!forms) {
    const found =
      typeof type === 'object' ? '' : `, not ${JSON.stringify(`${type}`.slice(0, 100))}`;
    return { reason: 'invalid', detail: `type: expected one of ${TYPES.join(', ')}${found}` };
  }
  if (Array.isArray(lines) && lines.length > MAX_LINES) {
    return { reason: 'too_large', detail: `lines: more than ${MAX_LINES}` };
  }
  const inline = sku !== undefined || units !== undefined || location !== undefined;
  const form = lines !== undefined ? forms.many : inline ? forms.one : forms.none;
  const result = (form ?? forms.one).safeParse(fields);
  if (!result.success) return flawOf(result.error.issues, []);
  const valid = result.data;
  return (
    named('eventId', valid.eventId) ??
    named('holdId', valid.holdId) ??
    placeFlaw(valid) ??
    (valid.lines && forms.line && linesFlaw(valid.lines, forms.line)) ??
    toEvent(valid)
  );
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

function placeFlaw({ sku, location }: Pick<Valid, 'sku' | 'location'>): Flaw | undefined {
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

function toEvent(fields: Valid): StockEvent {
  const { type = 'reserve', holdId = '', ttlSeconds = DEFAULT_TTL_SECONDS } = fields;
  const inline = fields.sku === undefined ? [] : [toLine(fields as unknown as LineInput)];
  const lines = fields.lines ? sumLines((fields.lines as LineInput[]).map(toLine)) : inline;
  switch (type) {
    case 'reserve':
    case 'adjust':
      return { type, lines };
    case 'hold':
      return { type, lines, holdId, ttlSeconds: ttlSeconds === 'never' ? null : ttlSeconds };
    case 'confirm':
    case 'release':
      return { type, lines, holdId };
    case 'count':
      return {
        type,
        lines,
        expected: typeof fields.expected === 'number' ? fields.expected : null,
      };
  }
}
