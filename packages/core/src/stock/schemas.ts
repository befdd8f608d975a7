import { z } from 'zod/v4';
import { MAX_NAME_BYTES } from '../inbox/message.js';

export const DEFAULT_LOCATION = 'default';
export const DEFAULT_TTL_SECONDS = 900;
export const MAX_LINES = 10_000;
export const MAX_UNITS = 2_147_483_647;

/** The decoder checks each name with `nameFlaw`, which costs a fifth as much outside zod. */
const name = z
  .string()
  .meta({ minLength: 1, maxLength: MAX_NAME_BYTES, description: 'At most 256 bytes; no NUL.' });

const positive = z.int().min(1).max(MAX_UNITS);
const signed = z
  .int()
  .min(-MAX_UNITS)
  .max(MAX_UNITS)
  .refine((units) => units !== 0, 'must not be 0')
  .meta({ not: { const: 0 } });
const absent = z.never('give either lines, or one line at the top level, not both').optional();

const lineList = z.array(z.unknown()).min(1).max(MAX_LINES);

/**
 * An event's two spellings: with one line's fields at its top level, or with `lines`. Each of those
 * is checked against `line` by itself, so that thousands of bad ones cost no more than the first.
 */
function withLines<Head extends z.ZodRawShape>(head: Head, units: z.ZodType<number>) {
  const line = { sku: name, units, location: name.optional() };
  return {
    one: z.object({ ...head, ...line }).meta({ not: { required: ['lines'] } }),
    many: z.object({ ...head, lines: lineList, sku: absent, units: absent, location: absent }),
    line: z.object(line),
  };
}

function onHold<Type extends string>(type: Type) {
  const head = { eventId: name, type: z.literal(type), holdId: name };
  const none = z.object({ ...head, lines: absent, sku: absent, units: absent, location: absent });
  return { ...withLines(head, positive), none };
}

export const EVENT_FORMS = {
  reserve: withLines({ eventId: name, type: z.literal('reserve').optional() }, positive),
  hold: withLines(
    {
      eventId: name,
      type: z.literal('hold'),
      holdId: name,
      ttlSeconds: z
        .union([positive, z.literal('never')], 'expected a positive integer, or "never"')
        .optional(),
    },
    positive,
  ),
  confirm: onHold('confirm'),
  release: onHold('release'),
  adjust: withLines({ eventId: name, type: z.literal('adjust') }, signed),
  count: {
    one: z.object({
      eventId: name,
      type: z.literal('count'),
      sku: name,
      location: name.optional(),
      units: z.int().min(0).max(MAX_UNITS),
      expected: z.union(
        [z.int(), z.literal('any')],
        'expected the on hand that the sender saw, or "any" to overwrite it',
      ),
    }),
  },
};

const place = { sku: z.string(), location: z.string() };

const refusalReason = z.enum([
  'insufficient_stock',
  'unknown_sku',
  'hold_exists',
  'hold_closed',
  'hold_expired',
  'unknown_hold',
  'exceeds_hold',
  'count_mismatch',
  'overflow',
]);

const outcomeSchema = z.object({
  outcomeId: z.string().describe('The same on every resend.'),
  eventId: z.string().describe("For an expiry, the hold's event ID."),
  outcome: z.enum(['applied', 'refused', 'parked', 'expired']),
  type: z.enum(['reserve', 'hold', 'confirm', 'release', 'adjust', 'count', 'import']).optional(),
  holdId: z.string().optional(),
  reason: z.union([refusalReason, z.enum(['invalid', 'too_large', 'key_mismatch'])]).optional(),
  detail: z.string().optional().describe('Why the message was parked.'),
  short: z
    .array(z.object({ ...place, units: z.int(), available: z.int() }))
    .optional()
    .describe('The lines that stock, or the hold, could not cover.'),
  shortfall: z
    .array(z.object({ ...place, units: z.int() }))
    .optional()
    .describe('How far below zero an adjust or a count left available.'),
  onHand: z.int().optional().describe('The current value, on count_mismatch.'),
  late: z.literal(true).optional().describe('A confirm applied after its hold expired.'),
  balances: z
    .array(
      z.object({ ...place, onHand: z.int(), held: z.int(), available: z.int(), version: z.int() }),
    )
    .optional()
    .describe('Each touched row afterwards. Its version rises with every movement.'),
  detailOmitted: z.literal(true).optional().describe('The lists would have passed 512 KiB.'),
});

export type RefusalReason = z.infer<typeof refusalReason>;
export type Outcome = z.infer<typeof outcomeSchema>;

/** JSON Schemas for producers and consumers in other languages. */
export function jsonSchemas(): { readonly event: object; readonly outcome: object } {
  const forms = Object.values(EVENT_FORMS).flatMap((form): z.ZodType[] => {
    if (!('many' in form)) return [form.one];
    const lines = z.array(form.line).min(1).max(MAX_LINES);
    const many: z.ZodObject = form.many;
    return [form.one, many.extend({ lines }), ...('none' in form ? [form.none] : [])];
  });
  const options = { io: 'input', reused: 'ref' } as const;
  const title = 'acklast stock event';
  const description =
    'The plain spelling. The ledger understands others too, and parks an event that has a field ' +
    'which could change its meaning, such as "warehouse".';
  return {
    event: z.toJSONSchema(z.union(forms).meta({ title, description }), options),
    outcome: z.toJSONSchema(outcomeSchema.meta({ title: 'acklast outcome' }), options),
  };
}
