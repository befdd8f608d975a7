import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodeStockEvent } from '../src/stock/decode.js';

const SEEDED = { seed: 2027, numRuns: 1500 };
const FIELDS = ['type', 'holdId', 'ttlSeconds', 'expected', 'lines', 'sku', 'units', 'location'];

const name = fc.oneof(
  fc.string({ minLength: 1, maxLength: 6, unit: 'grapheme' }),
  fc.bigInt({ min: 0n, max: 10n ** 22n }).map(String),
);
const units = fc.integer({ min: 1, max: 2 ** 31 - 1 });
const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined });
const line = fc.record({ sku: name, units, location: optional(name) });
const body = fc.oneof(line, fc.record({ lines: fc.array(line, { minLength: 1, maxLength: 3 }) }));
const of = (type, fields, rest) =>
  fc
    .tuple(fc.record({ eventId: name, type: fc.constant(type), ...fields }), rest)
    .map(([a, b]) => ({ ...a, ...b }));
const event = fc.oneof(
  ...[undefined, 'reserve', 'adjust'].map((type) => of(type, {}, body)),
  of('hold', { holdId: name, ttlSeconds: optional(fc.oneof(units, fc.constant('never'))) }, body),
  ...['confirm', 'release'].map((type) =>
    of(type, { holdId: name }, fc.oneof(body, fc.constant({}))),
  ),
  of('count', { expected: fc.oneof(fc.integer(), fc.constant('any')) }, line),
);

const snake = (word) => word.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
const CASES = [
  (word) => word,
  (word) => word[0].toUpperCase() + word.slice(1),
  (word) => word.toLowerCase(),
  (word) => word.replace('Id', 'ID'),
  snake,
  (word) => snake(word).toUpperCase(),
];

/** The JSON text of `fields` in a spelling that `pick` chooses, afresh for each name and value. */
function respell(fields, pick, unset = FIELDS) {
  const parts = Object.entries(fields).flatMap(([field, value]) => {
    if (value === undefined) return [];
    let text = JSON.stringify(value);
    if (field === 'lines') text = `[${value.map((each) => respell(each, pick, ['location']))}]`;
    else if (field === 'type') text = JSON.stringify(pick(CASES)(value));
    else if (typeof value === 'number') text = pick([text, `"${text}"`, `${text}.0`]);
    else if (/^(0|[1-9]\d*)$/.test(value)) text = pick([text, value]);
    return `"${pick(CASES)(field)}": ${text}`;
  });
  for (const field of unset) {
    if (fields[field] === undefined && pick([true, false]))
      parts.push(`"${pick(CASES)(field)}":null`);
  }
  parts.push(...pick([[], [`"${pick(CASES)('createdAt')}":1800000000000000000`], ['"price":9.9']]));
  return `{${pick([parts, parts.toReversed()])}}`;
}

function effectOf(text, key?) {
  const { kind, id, content, value, reason } = decodeStockEvent({
    payload: Buffer.from(text),
    key,
  });
  return { kind, id, content, value, reason };
}

test('respelling an event never changes its effect', () => {
  const choices = fc.infiniteStream(fc.noBias(fc.nat()));
  fc.assert(
    fc.property(event, choices, (plain, stream) => {
      const pick = (options) => options[stream.next().value % options.length];
      const meant = effectOf(JSON.stringify(plain));
      expect(meant.kind).toBe('message');
      expect(effectOf(respell(plain, pick))).toEqual(meant);

      const data = respell({ ...plain, eventId: undefined, type: plain.type ?? 'reserve' }, pick);
      const id = JSON.stringify(plain.eventId);
      expect(
        effectOf(`{"specversion":"1.0","id":${id},"source":"/","type":"a.b","data":${data}}`),
      ).toEqual(meant);
    }),
    SEEDED,
  );
});

test('respelling a field that is in doubt never lets the event through', () => {
  const doubt = fc.constantFrom('eventType', 'warehouseId', 'lineItems', 'quantity');
  fc.assert(
    fc.property(event, doubt, fc.constantFrom(...CASES), (plain, field, recase) => {
      const text = JSON.stringify({ ...plain, [recase(field)]: 'something else' });
      expect(effectOf(text).reason).toBe('invalid');
    }),
    SEEDED,
  );
});

test('the short cut for a plain reserve agrees with the long way', () => {
  const odd = fc.constantFrom(
    undefined,
    null,
    '',
    'a\0',
    '\ud800',
    'é'.repeat(129),
    0,
    -1,
    1.5,
    2 ** 31,
    '7',
    [],
    true,
  );
  const mostly = (usual) => fc.oneof({ arbitrary: usual, weight: 5 }, odd);
  const reserve = fc.record({
    eventId: mostly(name),
    type: mostly(fc.constantFrom(undefined, 'reserve', 'adjust')),
    sku: mostly(fc.constantFrom('A', 'B')),
    units: mostly(units),
    location: mostly(optional(name)),
  });
  fc.assert(
    fc.property(reserve, fc.constantFrom(undefined, null, 'A'), (fields, key) => {
      const longWay = effectOf(JSON.stringify({ ...fields, note: 'never read' }), key);
      expect(effectOf(JSON.stringify(fields), key)).toEqual(longWay);
    }),
    SEEDED,
  );
});
