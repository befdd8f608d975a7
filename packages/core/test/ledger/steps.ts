// Events and steps for the tables of rules.

export const reserve = (eventId, units, sku = 'A') => ({ eventId, sku, units });
export const lines = (units) => Object.entries(units).map(([sku, units]) => ({ sku, units }));
export const hold = (eventId, units, more = {}) => ({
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
export const confirm = onHold('confirm');
export const release = onHold('release');
export const adjust = (eventId, units) => ({ eventId, type: 'adjust', lines: lines(units) });
export const count = (eventId, units, expected, sku = 'A') => ({
  eventId,
  type: 'count',
  sku,
  units,
  expected,
});

export const invalid = (send, detail) => ({ send, gives: 'invalid', detail });
export const tooLarge = (send, detail) => ({ send, gives: 'too_large', detail });
export const held = { send: hold('h1', 4), gives: 'applied' };
export const expiry = { passSeconds: 901 };
