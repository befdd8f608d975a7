// The ledger's rules, as numbered in docs/events.md. A step sends one message and names what it
// gives: `applied`, `duplicate`, `waits`, a refusal's reason or a parked message's reason.
// `outcome` and `detail` match part of the published outcome and of the parked row's detail.

const reserve = (eventId, units, sku = 'A') => ({ eventId, sku, units });
const lines = (units) => Object.entries(units).map(([sku, units]) => ({ sku, units }));
const hold = (eventId, units, more = {}) => ({
  ...reserve(eventId, units),
  type: 'hold',
  holdId: 'h',
  ...more,
});
const onHold = (type) => (eventId, units?) => ({
  eventId,
  type,
  holdId: 'h',
  ...(units && { lines: lines(units) }),
});
const confirm = onHold('confirm');
const release = onHold('release');
const adjust = (eventId, units) => ({ eventId, type: 'adjust', lines: lines(units) });
const count = (eventId, units, expected, sku = 'A') => ({
  eventId,
  type: 'count',
  sku,
  units,
  expected,
});

const invalid = (send, detail) => ({ send, gives: 'invalid', detail });
const tooLarge = (send, detail) => ({ send, gives: 'too_large', detail });
const held = { send: hold('h1', 4), gives: 'applied' };
const expiry = { passSeconds: 901 };

export const RULES = [
  {
    rule: 1,
    title: 'the same ID and content is a duplicate',
    steps: [
      {
        send: reserve('e', 3),
        gives: 'applied',
        outcome: { balances: [{ sku: 'A', onHand: 7, available: 7, version: 2 }] },
      },
      { send: reserve('e', 3), gives: 'duplicate' },
    ],
    ends: { A: [7, 0] },
  },
  {
    rule: 2,
    title: 'of one ID twice, the first decides',
    steps: [
      { send: reserve('e', 3), gives: 'applied' },
      { send: reserve('e', 4), gives: 'conflict' },
      { send: reserve('e', 3), gives: 'duplicate' },
    ],
    ends: { A: [7, 0] },
  },
  {
    rule: 3,
    title: 'spelling does not matter',
    stock: { A: 10, B: 10 },
    steps: [
      { send: reserve('e', 3), gives: 'applied' },
      {
        send: ' { "units": 3.0, "note": 1,\n"sku": "\\u0041", "eventId": "e" } ',
        gives: 'duplicate',
      },
      {
        send: {
          eventId: 'e',
          type: 'reserve',
          lines: [
            { sku: 'A', units: 1, location: 'default' },
            { sku: 'A', units: 2 },
          ],
        },
        gives: 'duplicate',
      },
      {
        send: { eventId: 'f', type: 'hold', holdId: 'h', lines: lines({ A: 1, B: 2 }) },
        gives: 'applied',
      },
      {
        send: {
          eventId: 'f',
          type: 'hold',
          holdId: 'h',
          ttlSeconds: 900,
          lines: lines({ B: 2, A: 1 }),
        },
        gives: 'duplicate',
      },
    ],
    ends: { A: [7, 1], B: [10, 2] },
  },
  {
    rule: 4,
    title: 'other content is a conflict, which names the fields',
    steps: [
      { send: hold('e', 3), gives: 'applied' },
      { send: hold('e', 4, { sku: 'a' }), gives: 'conflict', detail: 'differs in: sku, units' },
      {
        send: hold('e', 3, { ttlSeconds: 'never' }),
        gives: 'conflict',
        detail: 'differs in: ttlSeconds',
      },
      { send: hold('e', 3, { location: 'x' }), gives: 'conflict', detail: 'differs in: location' },
      { send: reserve('e', 3), gives: 'conflict', detail: 'differs in: holdId, type' },
    ],
    ends: { A: [10, 3] },
  },
  {
    rule: 5,
    title: 'a bad message is invalid, and does not use up its ID',
    steps: [
      invalid(null, 'no value'),
      invalid(Uint8Array.of(0x22, 0xff, 0x22), 'not UTF-8'),
      invalid('{"eventId":\0', 'not JSON'),
      invalid('[]', 'not a JSON object'),
      invalid({ ...reserve('e', 1), type: 'constructor' }, 'type: expected one of'),
      invalid({ eventId: 'e' }, 'sku'),
      invalid({ eventId: 'e', lines: [] }, 'lines'),
      invalid({ ...reserve('e', 1), lines: lines({ A: 1 }) }, 'not both'),
      invalid({ ...release('e'), line: lines({ A: 1 }) }, '"line"'),
      invalid({ ...confirm('e'), units: 1 }, 'sku'),
      invalid(reserve('e', 0), 'units'),
      invalid(reserve('e', -1), 'units'),
      invalid(reserve('e', 1.5), 'units'),
      invalid(reserve('e', 'one'), 'units'),
      invalid(adjust('e', { A: 0 }), 'must not be 0'),
      invalid(count('e', 1, undefined), 'expected'),
      invalid(reserve('', 1), 'eventId: is empty'),
      invalid(reserve('e', 1, 'A\0'), 'sku: contains NUL'),
      invalid(
        { eventId: 'e', lines: [{ sku: 'A', units: 1, location: '' }] },
        'lines.0.location: is empty',
      ),
      invalid({ eventId: 'e', lines: lines({ A: 1, B: 0 }) }, 'lines.1.units'),
      invalid({ ...release('e'), holdId: '\0' }, 'holdId: contains NUL'),
      invalid(reserve('\ud800', 1), 'lone surrogate'),
      { send: reserve('e', 1), gives: 'applied' },
    ],
    ends: { A: [9, 0] },
  },
  {
    rule: 6,
    title: 'a message past a limit is too large',
    steps: [
      tooLarge({ ...reserve('e', 1), note: 'x'.repeat(1024 * 1024) }, '1048576 bytes'),
      tooLarge({ eventId: 'e', lines: Array(10_001).fill({ sku: 'A', units: 1 }) }, '10000'),
      tooLarge(reserve('é'.repeat(129), 1), '256 bytes'),
      tooLarge(reserve('e', 2 ** 31), 'units'),
      tooLarge(reserve('e', 1e30), 'units'),
      tooLarge(adjust('e', { A: -(2 ** 31) }), 'units'),
      { send: reserve('é'.repeat(128), 2 ** 31 - 1), gives: 'insufficient_stock' },
    ],
    ends: { A: [10, 0] },
  },
  {
    rule: 7,
    title: "a bare reservation's key is its SKU",
    steps: [
      {
        send: { key: 'B', body: reserve('e', 1) },
        gives: 'key_mismatch',
        outcome: { eventId: 'e', outcome: 'parked' },
      },
      { send: { key: null, body: reserve('f', 1) }, gives: 'key_mismatch', detail: 'missing' },
      { send: { key: 'A', body: reserve('e', 1) }, gives: 'applied' },
      { send: { key: 'B', body: { ...reserve('g', 1), type: 'reserve' } }, gives: 'applied' },
      { send: { key: null, body: { eventId: 'i', lines: lines({ A: 1 }) } }, gives: 'applied' },
    ],
    ends: { A: [7, 0] },
  },
  {
    rule: 8,
    title: 'the same bad message is parked once',
    steps: [invalid(reserve('e', 0), 'units'), invalid(reserve('e', 0), 'units')],
    parked: 1,
    ends: { A: [10, 0] },
  },
  {
    rule: 9,
    title: 'a passing fault records nothing',
    steps: [
      { send: reserve('e', 3), failAt: 'INSERT INTO acklast.markers' },
      { send: reserve('e', 3), failAt: 'COMMIT' },
      { send: reserve('e', 3), gives: 'applied' },
    ],
    ends: { A: [7, 0] },
  },
  {
    rule: 10,
    title: 'each event sees those before it, whatever became of them',
    steps: [
      { send: reserve('1', 6), gives: 'applied' },
      { send: reserve('2', 6), gives: 'insufficient_stock' },
      invalid('oops', 'not JSON'),
      { send: adjust('3', { A: 2 }), gives: 'applied' },
      { send: reserve('4', 6), gives: 'applied' },
    ],
    ends: { A: [0, 0] },
  },
  {
    rule: 11,
    title: 'the last units can be reserved',
    steps: [{ send: reserve('e', 10), gives: 'applied' }],
    ends: { A: [0, 0] },
  },
  {
    rule: 12,
    title: 'one short line refuses the event',
    stock: { A: 10, B: 1, C: 1 },
    steps: [
      {
        send: { eventId: 'e', lines: lines({ A: 1, B: 2, C: 3 }) },
        gives: 'insufficient_stock',
        outcome: {
          short: [
            { sku: 'B', units: 2, available: 1 },
            { sku: 'C', units: 3, available: 1 },
          ],
        },
      },
    ],
    ends: { A: [10, 0], B: [1, 0], C: [1, 0] },
  },
  {
    rule: 13,
    title: 'an unknown SKU is refused, unless the ledger has no stock at all',
    stock: {},
    steps: [
      { send: reserve('e', 1, 'a'), gives: 'waits' },
      { send: adjust('f', { A: 10 }), gives: 'applied' },
      { send: reserve('e', 1, 'a'), gives: 'unknown_sku' },
    ],
    ends: { A: [10, 0] },
  },
  {
    rule: 14,
    title: 'lines of one stock row are summed',
    steps: [
      {
        send: { eventId: 'e', lines: [...lines({ A: 6 }), ...lines({ A: 5 })] },
        gives: 'insufficient_stock',
        outcome: { short: [{ units: 11 }] },
      },
    ],
    ends: { A: [10, 0] },
  },
  {
    rule: 15,
    title: 'a line is not split across locations',
    stock: { A: 3, 'A@north': 3 },
    steps: [
      { send: reserve('e', 5), gives: 'insufficient_stock' },
      { send: { ...reserve('f', 2), location: 'north' }, gives: 'applied' },
    ],
    ends: { A: [3, 0], 'A@north': [1, 0] },
  },
  {
    rule: 16,
    title: 'a refusal stands after a restock',
    steps: [
      { send: reserve('e', 11), gives: 'insufficient_stock' },
      { send: adjust('f', { A: 5 }), gives: 'applied' },
      { send: reserve('e', 11), gives: 'duplicate' },
    ],
    ends: { A: [15, 0] },
  },
  {
    rule: 17,
    title: 'under the wait policy, a short event waits for stock',
    onRefusal: 'wait',
    steps: [
      { send: reserve('e', 11), gives: 'waits' },
      { send: hold('g', 11), gives: 'waits' },
      { send: adjust('f', { A: 12 }), gives: 'applied' },
      { send: reserve('e', 11), gives: 'applied' },
      { send: hold('g', 11), gives: 'applied' },
    ],
    ends: { A: [11, 11] },
  },
  {
    rule: 18,
    title: 'a hold ID is used once',
    steps: [
      held,
      { send: hold('h2', 1), gives: 'hold_exists' },
      { send: reserve('r', 7), gives: 'insufficient_stock' },
    ],
    ends: { A: [10, 4] },
  },
  {
    rule: 19,
    title: 'the rest of a hold keeps its deadline',
    steps: [
      held,
      { passSeconds: 600 },
      { send: confirm('c', { A: 1 }), gives: 'applied' },
      {
        send: release('r', { A: 1 }),
        gives: 'applied',
        outcome: { balances: [{ onHand: 9, held: 2 }] },
      },
      { passSeconds: 301 },
      { send: reserve('e', 9), gives: 'applied' },
    ],
    ends: { A: [0, 0] },
  },
  {
    rule: 20,
    title: 'more than is held is refused as a whole',
    stock: { A: 10, B: 10 },
    steps: [
      held,
      { send: confirm('c', { A: 5 }), gives: 'exceeds_hold' },
      { send: release('r', { A: 1, B: 1 }), gives: 'exceeds_hold' },
    ],
    ends: { A: [10, 4], B: [10, 0] },
  },
  {
    rule: 21,
    title: 'a full release frees only the rest',
    steps: [
      held,
      { send: confirm('c', { A: 3 }), gives: 'applied' },
      { send: release('r'), gives: 'applied' },
    ],
    ends: { A: [7, 0] },
  },
  {
    rule: 22,
    title: 'releasing an expired, released or refused hold moves nothing',
    steps: [
      held,
      expiry,
      { send: release('r1'), gives: 'applied', outcome: { balances: [] } },
      { send: release('r2'), gives: 'applied', outcome: { balances: [] } },
      { send: confirm('c'), gives: 'hold_closed' },
      { send: hold('h2', 11, { holdId: 'big' }), gives: 'insufficient_stock' },
      { send: { ...release('r3'), holdId: 'big' }, gives: 'applied', outcome: { balances: [] } },
    ],
    ends: { A: [10, 0] },
  },
  {
    rule: 23,
    title: 'a confirmed or refused hold is closed',
    steps: [
      held,
      { send: confirm('c1'), gives: 'applied' },
      { send: release('r'), gives: 'hold_closed' },
      { send: confirm('c2'), gives: 'hold_closed' },
      { send: hold('h2', 11, { holdId: 'big' }), gives: 'insufficient_stock' },
      { send: { ...confirm('c3'), holdId: 'big' }, gives: 'hold_closed' },
    ],
    ends: { A: [6, 0] },
  },
  {
    rule: 24,
    title: 'a full release that overtakes its hold closes it',
    steps: [
      { send: release('r'), gives: 'applied' },
      { send: hold('h1', 4), gives: 'hold_closed' },
    ],
    ends: { A: [10, 0] },
  },
  {
    rule: 25,
    title: 'a confirm or partial release that overtakes its hold is refused',
    steps: [
      { send: confirm('c'), gives: 'unknown_hold' },
      { send: release('r', { A: 1 }), gives: 'unknown_hold' },
      held,
    ],
    ends: { A: [10, 4] },
  },
  {
    rule: 26,
    title: 'a hold past its deadline holds nothing, swept or not',
    steps: [
      held,
      { send: hold('h2', 1, { holdId: 'for ever', ttlSeconds: 'never' }), gives: 'applied' },
      { passSeconds: 800 },
      { send: reserve('early', 9), gives: 'insufficient_stock' },
      { passSeconds: 101 },
      { send: reserve('late', 9), gives: 'applied' },
    ],
    expired: ['h1'],
    ends: { A: [1, 1] },
  },
  {
    rule: 27,
    title: 'a late confirm is decided as a reserve',
    steps: [
      held,
      expiry,
      { send: reserve('e', 8), gives: 'applied' },
      {
        send: confirm('c1'),
        gives: 'hold_expired',
        outcome: { short: [{ units: 4, available: 2 }] },
      },
      { send: confirm('c2', { A: 2 }), gives: 'applied', outcome: { late: true } },
    ],
    ends: { A: [0, 0] },
  },
  {
    rule: 28,
    title: 'late confirms draw down what was held at expiry',
    steps: [
      held,
      expiry,
      { send: confirm('c1', { A: 3 }), gives: 'applied' },
      { send: confirm('c2', { A: 2 }), gives: 'exceeds_hold' },
      { send: confirm('c3'), gives: 'applied', outcome: { late: true } },
      { send: confirm('c4'), gives: 'hold_closed' },
    ],
    ends: { A: [6, 0] },
  },
  {
    rule: 29,
    title: 'adjust and count create the row',
    steps: [
      { send: adjust('e', { A: -2, B: 2 }), gives: 'applied' },
      { send: count('f', 0, 0, 'C'), gives: 'applied' },
    ],
    ends: { A: [8, 0], B: [2, 0], C: [0, 0] },
  },
  {
    rule: 30,
    title: 'the physical world may fall below what is held',
    steps: [
      held,
      {
        send: count('e', 3, 'any'),
        gives: 'applied',
        outcome: { shortfall: [{ sku: 'A', units: 1 }] },
      },
      { send: adjust('f', { A: -5 }), gives: 'applied', outcome: { shortfall: [{ units: 6 }] } },
      { send: confirm('c'), gives: 'applied' },
    ],
    ends: { A: [-6, 0] },
  },
  {
    rule: 31,
    title: 'a stale count is refused',
    steps: [
      { send: reserve('e', 1), gives: 'applied' },
      { send: count('f', 12, 10), gives: 'count_mismatch', outcome: { onHand: 9 } },
      { send: count('g', 1, 1, 'B'), gives: 'count_mismatch', outcome: { onHand: 0 } },
      { send: count('i', 12, 9), gives: 'applied' },
    ],
    ends: { A: [12, 0] },
  },
  {
    rule: 32,
    title: 'a balance stays a safe integer',
    stock: { A: 1, B: Number.MAX_SAFE_INTEGER - 1 },
    steps: [
      { send: adjust('e', { A: 1, B: 2 }), gives: 'overflow' },
      { send: adjust('f', { B: 1 }), gives: 'applied' },
    ],
    ends: { A: [1, 0], B: [Number.MAX_SAFE_INTEGER, 0] },
  },
];
