import fc from 'fast-check';

/** The ledger's rules again, written plainly and sharing no code with the product. */
export class Model {
  stock = {};
  holds = {};
  now = 0;

  constructor(stock) {
    for (const [sku, units] of Object.entries(stock)) this.stock[sku] = [units, 0];
  }

  /** Returns the event IDs of the holds that expire. */
  pass(seconds) {
    this.now += seconds;
    const due = Object.values(this.holds).filter(
      (hold) => hold.state === 'open' && hold.deadline <= this.now,
    );
    for (const hold of due) {
      this.#move(hold.units, 0, -1);
      hold.state = 'expired';
    }
    return due.map((hold) => hold.eventId);
  }

  /** Returns `applied` or the reason for refusing. */
  apply(event) {
    const units = {};
    for (const line of event.lines ?? []) units[line.sku] = (units[line.sku] ?? 0) + line.units;
    return this[event.type](event, units, this.holds[event.holdId]) ?? 'applied';
  }

  reserve(_, units) {
    return this.#lack(units) ?? this.#move(units, -1, 0);
  }

  adjust(_, units) {
    this.#move(units, 1, 0);
  }

  count({ sku, units, expected }) {
    if (expected !== 'any' && expected !== this.stock[sku][0]) return 'count_mismatch';
    this.stock[sku][0] = units;
  }

  hold({ eventId, holdId, ttlSeconds }, units, known) {
    if (known) return known.eventId ? 'hold_exists' : 'hold_closed';
    const lack = this.#lack(units);
    const deadline = this.now + (ttlSeconds === 'never' ? Infinity : ttlSeconds);
    this.holds[holdId] = { eventId, units, deadline, state: lack ? 'refused' : 'open' };
    return lack ?? this.#move(units, 0, 1);
  }

  confirm({ lines }, asked, hold) {
    if (!hold) return 'unknown_hold';
    if (!['open', 'expired'].includes(hold.state)) return 'hold_closed';
    const units = lines ? asked : { ...hold.units };
    if (exceeds(units, hold)) return 'exceeds_hold';
    if (hold.state === 'expired' && this.#lack(units)) return 'hold_expired';
    this.#move(units, -1, hold.state === 'open' ? -1 : 0);
    drawDown(hold, units, 'confirmed');
  }

  release({ holdId, lines }, asked, hold) {
    if (!hold && lines) return 'unknown_hold';
    if (hold?.state === 'confirmed') return 'hold_closed';
    if (hold?.state !== 'open') {
      this.holds[holdId] = { ...hold, state: 'released' };
      return;
    }
    const units = lines ? asked : { ...hold.units };
    if (exceeds(units, hold)) return 'exceeds_hold';
    this.#move(units, 0, -1);
    drawDown(hold, units, 'released');
  }

  #lack(units) {
    const skus = Object.keys(units);
    if (skus.some((sku) => !this.stock[sku])) return 'unknown_sku';
    if (skus.some((sku) => this.stock[sku][0] - this.stock[sku][1] < units[sku]))
      return 'insufficient_stock';
  }

  #move(units, onHand, held) {
    for (const [sku, count] of Object.entries(units)) {
      this.stock[sku][0] += onHand * count;
      this.stock[sku][1] += held * count;
    }
  }
}

function exceeds(units, hold) {
  return Object.entries(units).some(([sku, count]) => count > (hold.units[sku] ?? 0));
}

function drawDown(hold, units, closedAs) {
  for (const [sku, count] of Object.entries(units)) {
    hold.units[sku] -= count;
    if (hold.units[sku] === 0) delete hold.units[sku];
  }
  if (Object.keys(hold.units).length === 0) hold.state = closedAs;
}

export const OPENING_STOCK = { A: 30, B: 12, C: 4 };

/** Events without an ID, on few enough SKUs and holds that they keep meeting. */
export function anyEvent(holdId) {
  const sku = fc.constantFrom('A', 'B', 'C');
  const linesOf = (sku, units) =>
    fc.array(fc.record({ sku, units }), { minLength: 1, maxLength: 3 });
  const wanted = linesOf(
    fc.oneof({ arbitrary: sku, weight: 20 }, { arbitrary: fc.constant('none'), weight: 1 }),
    fc.integer({ min: 1, max: 4 }),
  );
  const typed = (type, fields) => fc.record({ type: fc.constant(type), ...fields });
  const hold = typed('hold', {
    holdId,
    lines: wanted,
    ttlSeconds: fc.constantFrom(1000, 3000, 'never'),
  });
  const part = fc.array(fc.record({ sku, units: fc.constant(1) }), { minLength: 1, maxLength: 1 });
  return fc.oneof(
    typed('reserve', { lines: wanted }),
    hold,
    hold,
    ...['confirm', 'release'].map((type) =>
      fc.oneof(typed(type, { holdId }), typed(type, { holdId, lines: part })),
    ),
    typed('adjust', { lines: linesOf(sku, fc.constantFrom(-2, 3, 5)) }),
    typed('count', { sku, units: fc.nat(15), expected: fc.option(fc.nat(6), { nil: 'any' }) }),
  );
}
