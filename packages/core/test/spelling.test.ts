import { readFileSync } from 'node:fs';
import { deflateSync, gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { decodeStockEvent, publishKey } from '../src/stock/decode.js';
import { aliasProblem, fold } from '../src/stock/spelling.js';

function decode(message, aliases = {}) {
  const text = typeof message === 'string' || message instanceof Uint8Array;
  const payload = Buffer.from(text ? message : JSON.stringify(message));
  const folded = Object.entries(aliases).map(([name, meaning]) => [fold(name), meaning]);
  return decodeStockEvent({ payload }, new Map(folded));
}

/** The ID and content, or why it is parked. */
function reading(message, aliases?) {
  const { id, content, detail } = decode(message, aliases);
  return detail ?? { id, ...JSON.parse(content) };
}

const line = { sku: 'A', units: 2 };
const sale = { eventId: 'e', ...line };
const typed = { ...sale, type: 'reserve' };
const order = { eventId: 'e', lines: [line] };
const hold = { ...sale, type: 'hold', holdId: 'h' };
const confirm = { eventId: 'e', type: 'confirm', holdId: 'h' };
const count = { ...sale, type: 'count', expected: 5 };
const cloudEvent = (data, more = {}) => ({
  specversion: '1.0',
  id: 'e',
  source: '/',
  type: 'x.y',
  data,
  ...more,
});

test.for(['jackson', 'python'])('real output of %s is understood', (producer) => {
  const lines = readFileSync(new URL(`producers/${producer}.jsonl`, import.meta.url), 'utf8')
    .trim()
    .split('\n');
  const id = (last) => `187431209745123328${last}`;
  const meant = [
    { id: id(1), sku: 'théière', units: 3 },
    { id: id(2), type: 'hold', holdId: 'cart-7', sku: '4006381333931', units: 2 },
    { id: id(3), type: 'confirm', holdId: 'cart-7' },
    { id: id(4), type: 'adjust', sku: 'mug', location: 'york', units: -4 },
    { id: id(5), type: 'count', expected: 12, sku: 'mug', units: 9 },
    { id: 'last', type: 'release', holdId: 'cart-7' },
  ];
  expect(lines.length).toBeGreaterThanOrEqual(12);
  expect(lines.map((each) => reading(each))).toEqual(lines.map((_, index) => meant[index % 6]));
});

describe('a field that could change the meaning parks the event, and is named', () => {
  test.for([
    ...[
      'eventType',
      'EVENT_TYPE',
      'kind',
      'action',
      'op',
      '$type',
      '@type',
      '_type',
      'tpye',
      'event',
      'messageType',
    ].map((name) => [name, sale, 'GoodsIn']),
    ...[
      'warehouse',
      'WarehouseId',
      'location_code',
      'storeId',
      'site',
      'loc',
      'locaton',
      'toLocation',
      'Entrepôt',
    ].map((name) => [name, sale, 'york']),
    ...['items', 'lineItems', 'order_lines', 'line', 'lnes', 'products', 'payload'].map((name) => [
      name,
      confirm,
      [line],
    ]),
    ...['quantity', 'qty', 'amount', 'unit', 'shippedQuantity'].map((name) => [name, confirm, 1]),
    ['order', confirm, { items: [line] }],
    ['shipment', confirm, { parcels: [{ weight: 1 }, { contents: [line] }] }],
    ['items', confirm, []],
    ['header', sale, { eventType: 'adjust' }],
    ['metadata', order, { Type: 'Return' }],
    ['isReturn', sale, true],
    ['hold', sale, true],
    ['_t', sale, 'StockAdjusted'],
    ['name', sale, 'Shop.Events.GoodsReceivedEvent'],
    ['cmd', sale, 'add'],
    ['evt_type', sale, 'rcv'],
    ['fulfilment', sale, { location: 'york' }],
    ['shipping', order, { warehouseId: 3 }],
    ['holdMinutes', hold, 60],
    ['reserved_until', hold, '2027-01-05'],
    ['quantity', sale, 5],
    ['warehouse', order, 'york'],
    ['warehouse', { ...sale, location: 'A-12' }, 'york'],
    ['eventType', typed, 'adjust'],
    ['$type', typed, 'Adjust'],
    ['mode', sale, 'ADJUST'],
    ['orderType', sale, 'return'],
    ['ttl', hold, 60],
    ['holdId', typed, 'h'],
    ['ttlSeconds', confirm, 60],
    ['location', confirm, 'york'],
    ['expected', { ...sale, type: 'adjust' }, 3],
    ['lines', count, [line]],
    ['Units', sale, 3],
  ])('%s on %j', ([name, event, value]) => {
    expect(reading({ ...event, [name]: value })).toContain(JSON.stringify(name));
  });

  test.for([
    ['qty', 5],
    ['warehouse_id', 3],
    ['type', 'return'],
    ['holdId', 'h'],
    ['items', [line]],
  ])('%s in a line', ([name, value]) => {
    expect(reading({ eventId: 'e', lines: [line, { ...line, [name]: value }] })).toContain(
      `"lines.1.${name}"`,
    );
  });

  test('on the envelope of a CloudEvent too', () => {
    expect(reading(cloudEvent(typed, { warehouse: 'york' }))).toContain('"warehouse"');
    expect(reading(cloudEvent(typed, { type: 'adjust' }))).toContain('differ in "type"');
  });
});

test.for([sale, order, hold, confirm, count])('any other field is ignored on %j', (event) => {
  const ordinary = {
    ...{
      timestamp: 1,
      time: 'now',
      orderId: 7,
      id: 9,
      source: 'web',
      channel: 'pos',
      version: 2,
      locale: 'en',
    },
    ...{
      paymentType: 'card',
      contentType: 'json',
      unitPrice: 1.5,
      total: 3,
      currency: 'GBP',
      status: 'paid',
    },
    ...{
      allocationId: 'a',
      geoLocation: [1, 2],
      storeCredit: 0,
      links: {},
      customer: { id: 1, type: 'trade', location: 'Leeds' },
      address: { location: { lat: 1, lon: 2 } },
      payment: { amount: 5, status: 'hold' },
      isReturn: false,
      state: 'received',
    },
    ...{
      warehouse: null,
      note: 'release',
      meta: { lines: [line], type: 'adjust' },
      ['__proto__']: { holdId: 'x', expected: 1 },
    },
  };
  expect(reading({ ...ordinary, ...event })).toEqual(reading(event));
  expect(decode(event).kind).toBe('message');
});

test.for([
  [{ ...sale, quantity: '2', eventType: 'Reserve', warehouse: 'default', event_id: 'e' }, sale],
  [{ ...typed, $type: 'Shop.Order, Shop', amount: 19.9, productId: 4 }, sale],
  [{ ...order, totalQuantity: 2 }, sale],
  [{ ...sale, items: [] }, sale],
  [{ ...confirm, Amount: 1999, CurrencyCode: 'GBP' }, confirm],
  [
    { ...sale, location: 'york', fulfilment: { location: 'Dock 2' } },
    { ...sale, location: 'york' },
  ],
  [{ eventId: 'e', lines: [{ ...line, type: 'physical', id: 1 }] }, sale],
  [
    { ...order, location: 'york' },
    { ...sale, location: 'york' },
  ],
  [
    { ...hold, ttlSeconds: 'Never', expiresAt: null },
    { ...hold, ttlSeconds: 'never' },
  ],
  [cloudEvent({ ...typed, eventId: 'own' }), { ...sale, eventId: 'own' }],
  [cloudEvent(line, { type: 'adjust' }), { ...sale, type: 'adjust' }],
])('%j has one meaning', ([message, plain]) => {
  expect(reading(message)).toEqual(reading(plain));
  expect(decode(plain).kind).toBe('message');
});

describe('numbers', () => {
  test('integers keep every digit', () => {
    const text =
      '{"eventId":9007199254740993,"sku":-12345678901234567890.0,"units":1,"a":":1234567890123456789"}';
    expect(reading(text)).toEqual({
      id: '9007199254740993',
      sku: '-12345678901234567890',
      units: 1,
    });
  });

  test.for([
    ['"eventId":1.2345678901234568e18,"units":1', 'eventId'],
    ['"eventId":1.5,"units":1', 'eventId'],
    ['"eventId":1,"units":9007199254740993', 'units'],
    ['"eventId":1,"units":"2.000"', 'units'],
    ['"eventId":1,"units":"1e3"', 'units'],
    ['"eventId":1,"units":""', 'units'],
    ['"eventId":1,"units":true', 'units'],
    ['"eventId":1,"type":"count","units":1,"expected":"9007199254740993"', 'expected'],
    [`"eventId":${'9'.repeat(1001)},"units":1`, '1000 digits'],
  ])('%s is parked', ([fields, cause]) => {
    expect(reading(`{"sku":"A",${fields}}`)).toContain(cause);
  });
});

const json = JSON.stringify(sale);
test.for([
  ['JSON in a string', JSON.stringify(json)],
  ['gzip', gzipSync(json)],
  ['zlib', deflateSync(json)],
  [
    "a schema registry's prefix, for schema 258",
    Buffer.concat([Buffer.of(0, 0, 0, 1, 2), Buffer.from(json)]),
  ],
  ["a schema registry's prefix", Buffer.of(0, 0, 0, 0, 7, 0x80, 0xff)],
  ['UTF-16', Buffer.from(json, 'utf16le')],
  ['base64', btoa(json)],
  ['a list', [sale]],
  ['the field "payload"', { schema: {}, payload: sale }],
  ['the field "Message", as JSON in a string', { Type: 'Notification', Message: json }],
  ['data: it is JSON in a string', cloudEvent(json)],
  ['data_base64', cloudEvent(undefined, { data_base64: btoa(json) })],
])('a wrapper is named: %s', ([name, message]) => {
  expect(reading(message)).toContain(name);
});

describe('an alias', () => {
  test.for([
    [{ id: 'e', Product: 'A', qty: 2 }, { id: 'eventId', product: 'sku', QTY: 'units' }, sale],
    [
      { ...sale, event_type: 'GOODS_IN' },
      { eventType: 'type', GoodsIn: 'adjust' },
      { ...sale, type: 'adjust' },
    ],
    [cloudEvent(line), { 'x.y': 'adjust' }, { ...sale, type: 'adjust' }],
    [
      { ...confirm, items: [{ ...line, site: 7 }] },
      { items: 'lines', site: 'location' },
      { ...confirm, ...line, location: '7' },
    ],
    [
      { ...confirm, ttlSeconds: 0, storeId: 1 },
      { ttlSeconds: 'nothing', storeId: 'nothing' },
      confirm,
    ],
  ])('lets %j be read', ([message, aliases, plain]) => {
    expect(reading(message)).toContain('acklast aliases set');
    expect(reading(message, aliases)).toEqual(reading(plain));
  });

  test('never hides a field from the events that have it', () => {
    const event = { ...hold, ttlSeconds: 5, location: 'york' };
    expect(reading(event, { ttlSeconds: 'nothing', location: 'nothing' })).toEqual(reading(event));
    expect(aliasProblem('Units', 'nothing')).toBe('Units is a field of an event already');
    expect(aliasProblem('HOLD', 'reserve')).toBe('HOLD is a type of event already');
    expect(aliasProblem('count', 'units')).toBeUndefined();
  });

  test("does not change a CloudEvent's ID, under which it may have been applied", () => {
    const event = cloudEvent({ type: 'reserve', ...line, id: 1042 });
    expect(reading(event, { id: 'eventId' })).toEqual(reading(event));
  });

  test('finds an event that was published under the right key', () => {
    expect(publishKey(decode({ ...sale, warehouse: 'york' }))).toBe('A');
    expect(publishKey(decode({ ...confirm, items: [] }))).toBe('h');
  });
});
