// The rules for carts, locations, floors and dated counts, in the form of `rules.ts`.
import { expect } from 'vitest';
import {
  adjust,
  confirm,
  count,
  expiry,
  held,
  hold,
  invalid,
  lines,
  release,
  reserve,
  tooLarge,
} from './steps.js';

const amend = (eventId, units?, more = {}) => ({
  eventId,
  type: 'amend',
  holdId: 'h',
  ...(units && { lines: lines(units) }),
  ...more,
});
const floor = (eventId, units, sku = 'A') => ({ eventId, type: 'floor', sku, units });
const among = (event, ...locations) => ({ ...event, locations });
const at = (location, units) => ({ sku: 'A', location, units });
const SPREAD = { A: 1, 'A@york': 2, 'A@leeds': 5 };
const dated = (eventId, units, asOf, more = {}) => ({
  ...count(eventId, units, undefined),
  asOf,
  ...more,
});
const [EARLY, LATER] = ['2020-01-01T00:00:00Z', '2020-01-02T01:00:00+01:00'];

export const CART_RULES = [
  {
    rule: 33,
    title: 'an amend counts what the cart holds, and a refused one leaves it',
    stock: { A: 5, B: 3 },
    steps: [
      held,
      { send: amend('a1', { A: 5, B: 1 }), gives: 'applied' },
      {
        send: amend('a2', { A: 6, B: 2 }),
        gives: 'insufficient_stock',
        outcome: { short: [{ sku: 'A', units: 6, available: 5 }] },
      },
      { send: amend('a3', { A: 5, B: 1 }), gives: 'applied', outcome: { balances: [] } },
      { send: amend('a4', { B: 3 }), gives: 'applied' },
      { send: amend('a5', { Z: 1 }), gives: 'unknown_sku' },
      { send: confirm('c'), gives: 'applied' },
    ],
    ends: { A: [5, 0], B: [0, 0] },
  },
  {
    rule: 33,
    title: 'a cart can shrink, but not grow, when the shelf has less than is held',
    steps: [
      held,
      { send: adjust('lost', { A: -9 }), gives: 'applied' },
      { send: amend('a1', { A: 3 }), gives: 'applied' },
      { send: amend('a2', { A: 4 }), gives: 'insufficient_stock' },
    ],
    ends: { A: [1, 3] },
  },
  {
    rule: 34,
    title: 'an amend sets the deadline from now, and only if it says so',
    steps: [
      held,
      { passSeconds: 800 },
      { send: amend('a1', undefined, { ttlSeconds: 900 }), gives: 'applied' },
      { send: amend('a1', undefined, { ttlSeconds: 901 }), gives: 'conflict' },
      { passSeconds: 800 },
      { send: amend('a2', { A: 2 }), gives: 'applied' },
      { send: amend('a3', { A: 99 }, { ttlSeconds: 'never' }), gives: 'insufficient_stock' },
      { passSeconds: 101 },
      { send: amend('a4', { A: 1 }), gives: 'hold_expired' },
    ],
    expired: ['h1'],
    ends: { A: [10, 0] },
  },
  {
    rule: 35,
    title: 'only an open hold is amended',
    steps: [
      invalid(amend('a0'), 'an amend needs this, or lines'),
      { send: amend('a1', { A: 1 }), gives: 'unknown_hold' },
      held,
      {
        send: amend('a2', undefined, { ttlSeconds: 'never' }),
        gives: 'applied',
        outcome: { expiresAt: null },
      },
      expiry,
      { send: confirm('c'), gives: 'applied' },
      { send: amend('a3', { A: 1 }), gives: 'hold_closed' },
    ],
    expired: [],
    ends: { A: [6, 0] },
  },
  {
    rule: 36,
    title: 'a refused hold leaves its ID free, until a full release',
    steps: [
      {
        send: hold('h0', 11),
        gives: 'insufficient_stock',
        outcome: { short: [{ available: 10 }] },
      },
      {
        send: hold('h1', 10),
        gives: 'applied',
        outcome: { expiresAt: expect.stringMatching(/^20.*Z$/) },
      },
      { send: hold('h2', 1, { holdId: 'b' }), gives: 'insufficient_stock' },
      { send: release('r1'), gives: 'applied' },
      { send: { ...release('r2'), holdId: 'b' }, gives: 'applied' },
      { send: hold('h3', 1, { holdId: 'b' }), gives: 'hold_closed' },
    ],
    ends: { A: [10, 0] },
  },
  {
    rule: 37,
    title: 'a line takes the first of its locations that covers it',
    stock: SPREAD,
    steps: [
      {
        send: among(reserve('e1', 3), 'nowhere', 'york', 'leeds'),
        gives: 'applied',
        outcome: { lines: [at('leeds', 3)] },
      },
      {
        send: among(reserve('e1', 3), 'nowhere', 'leeds', 'york'),
        gives: 'conflict',
        detail: 'locations',
      },
      {
        send: among(reserve('e2', 3), 'default', 'york'),
        gives: 'insufficient_stock',
        outcome: { short: [{ location: 'york', available: 2 }] },
      },
      { send: among(reserve('e3', 1), 'x', 'y'), gives: 'unknown_sku' },
      {
        send: {
          eventId: 'e4',
          locations: ['york', 'leeds'],
          lines: [{ sku: 'A', units: 2 }, at('york', 1)],
        },
        gives: 'applied',
        outcome: { lines: [at('leeds', 2), at('york', 1)] },
      },
      { send: among(reserve('e5', 1), 'york'), gives: 'applied' },
      { send: { ...reserve('e5', 1), location: 'york' }, gives: 'duplicate' },
      invalid({ ...among(reserve('e', 1), 'a', 'b'), location: 'a' }, 'not both'),
      invalid(among(reserve('e', 1), 'a', ''), 'locations: is empty'),
      invalid({ ...reserve('e', 1), locations: 'york' }, 'locations'),
      invalid(among({ ...reserve('e', 1), type: 'adjust' }, 'a', 'b'), 'not a field'),
      tooLarge(
        among(reserve('e', 1), ...Array.from({ length: 51 }, (_, n) => `L${n}`)),
        'locations',
      ),
    ],
    ends: { A: [1, 0], 'A@york': [0, 0], 'A@leeds': [0, 0] },
  },
  {
    rule: 38,
    title: 'a confirm or release that names no location takes it from the hold',
    stock: SPREAD,
    steps: [
      { send: among(hold('h1', 2), 'york', 'leeds'), gives: 'applied' },
      {
        send: among(amend('a1', { A: 2 }), 'york', 'leeds'),
        gives: 'applied',
        outcome: { lines: [at('york', 2)] },
      },
      { send: { ...amend('a2'), lines: [at('york', 2), at('leeds', 3)] }, gives: 'applied' },
      { send: { ...confirm('c0'), lines: [at('default', 1)] }, gives: 'exceeds_hold' },
      { send: confirm('c1', { A: 6 }), gives: 'exceeds_hold' },
      {
        send: { ...confirm('c2'), lines: [{ sku: 'A', units: 2 }, at('leeds', 2)] },
        gives: 'applied',
      },
      { send: release('r', { A: 1 }), gives: 'applied' },
    ],
    ends: { A: [1, 0], 'A@york': [1, 0], 'A@leeds': [2, 0] },
  },
  {
    rule: 39,
    title: 'a floor keeps safety stock, or allows backorders',
    steps: [
      {
        send: floor('f1', 3),
        gives: 'applied',
        outcome: { balances: [{ available: 10, floor: 3 }] },
      },
      {
        send: reserve('e1', 8),
        gives: 'insufficient_stock',
        outcome: { short: [{ available: 7 }] },
      },
      { send: hold('h1', 7), gives: 'applied' },
      { send: floor('f2', 100), gives: 'applied' },
      { send: confirm('c'), gives: 'applied' },
      { send: floor('f3', -2, 'B'), gives: 'applied' },
      { send: reserve('e2', 2, 'B'), gives: 'applied' },
      { send: reserve('e3', 1, 'B'), gives: 'insufficient_stock' },
      { send: floor('f4', 0), gives: 'applied' },
      { send: reserve('e4', 3), gives: 'applied' },
    ],
    ends: { A: [0, 0], B: [-2, 0] },
  },
  {
    rule: 40,
    title: 'a dated count keeps what has moved since, and gives way to a later one',
    steps: [
      { send: reserve('e1', 3), gives: 'applied' },
      { passSeconds: 1 },
      { send: adjust('e2', { A: 1 }), gives: 'applied' },
      { send: dated('c1', 20, EARLY), gives: 'applied', outcome: { balances: [{ onHand: 18 }] } },
      { send: dated('c1', 20, '2020-01-01T02:00:00.000+02:00'), gives: 'duplicate' },
      {
        send: dated('c2', 20, EARLY, { expected: 20 }),
        gives: 'applied',
        outcome: { balances: [{ onHand: 18 }] },
      },
      { send: dated('c3', 9, LATER, { expected: 18 }), gives: 'count_mismatch' },
      { send: dated('c4', 9, LATER), gives: 'applied' },
      { passSeconds: 1 },
      { send: dated('c5', 50, EARLY), gives: 'count_stale' },
      { send: dated('c6', 50, '2999-01-01T00:00:00Z'), gives: 'count_in_future' },
      invalid(dated('c7', 1, '2020-01-03T09:00:00'), 'with its zone'),
    ],
    ends: { A: [7, 0] },
  },
  {
    rule: 40,
    title: 'a dated count of a row that was only just created',
    steps: [
      { send: adjust('e1', { N: 10 }), gives: 'applied' },
      { send: dated('c1', 3, EARLY, { sku: 'N' }), gives: 'applied' },
      { send: dated('c2', 4, EARLY, { sku: 'M' }), gives: 'applied' },
      { send: dated('c3', 5, LATER, { sku: 'M' }), gives: 'applied' },
    ],
    ends: { A: [10, 0], M: [5, 0], N: [13, 0] },
  },
  {
    rule: 41,
    title: 'a ref or a note is no part of the content, and parks nothing',
    steps: [
      { send: { ...reserve('e', 1), ref: 'order-1', note: 'a\0b\ud800' }, gives: 'applied' },
      { send: { ...reserve('e', 1), ref: 7, note: { any: 'thing' } }, gives: 'duplicate' },
      { send: { ...reserve('f', 1), note: 'x'.repeat(5000), Note: 'y' }, gives: 'applied' },
    ],
    ends: { A: [8, 0] },
  },
];
