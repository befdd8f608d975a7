import { type Line, withUnits } from './event.js';
import type { Hold, HoldState, LoadedStock } from './loaded-stock.js';
import { DONE, type EventOutcome, type Refusal, refuse, shortage, shortLine } from './outcome.js';

export function confirm(
  stock: LoadedStock,
  id: string,
  hold: Hold,
  asked: readonly Line[],
): EventOutcome {
  if (hold.state === 'unseen') return refuse('unknown_hold');
  if (hold.state !== 'open' && hold.state !== 'expired') return refuse('hold_closed');
  const excess = excessOver(hold, asked);
  if (excess) return excess;

  // An expired hold holds nothing, so its units are reserved afresh.
  const late = hold.state === 'expired';
  const taken = orAll(hold, asked);
  const lacking = late && shortage(stock, taken);
  if (lacking) return refuse('hold_expired', lacking.short);
  for (const line of taken) stock.move(line, id, 'confirm', -line.units, late ? 0 : -line.units);
  drawDown(stock, hold, taken, 'confirmed');
  return late ? { outcome: 'applied', late } : DONE;
}

export function release(
  stock: LoadedStock,
  id: string,
  hold: Hold,
  asked: readonly Line[],
): EventOutcome {
  switch (hold.state) {
    case 'confirmed':
      return refuse('hold_closed');
    case 'released':
    case 'refused':
      return DONE;
    case 'unseen':
    case 'expired':
      if (hold.state === 'unseen' && asked.length > 0) return refuse('unknown_hold');
      stock.change(hold, { state: 'released', lines: new Map() });
      return DONE;
    case 'open': {
      const excess = excessOver(hold, asked);
      if (excess) return excess;
      const taken = orAll(hold, asked);
      for (const line of taken) stock.move(line, id, 'release', 0, -line.units);
      drawDown(stock, hold, taken, 'released');
      return DONE;
    }
  }
}

/** Frees the hold's units if its deadline has passed, and returns its event ID if so. */
export function expire(stock: LoadedStock, hold: Hold): string | undefined {
  const { state, deadline, eventId } = hold;
  if (state !== 'open' || eventId === null || deadline === null || deadline > stock.now) return;
  for (const line of hold.lines.values()) stock.move(line, eventId, 'expiry', 0, -line.units);
  stock.change(hold, { state: 'expired' });
  return eventId;
}

function orAll(hold: Hold, asked: readonly Line[]): readonly Line[] {
  return asked.length > 0 ? asked : [...hold.lines.values()];
}

function heldOf(hold: Hold, { key }: Line): number {
  return hold.lines.get(key)?.units ?? 0;
}

function excessOver(hold: Hold, asked: readonly Line[]): Refusal | undefined {
  const over = asked.filter((line) => line.units > heldOf(hold, line));
  if (over.length === 0) return undefined;
  return refuse(
    'exceeds_hold',
    over.map((line) => shortLine(line, heldOf(hold, line))),
  );
}

function drawDown(
  stock: LoadedStock,
  hold: Hold,
  taken: readonly Line[],
  whenEmpty: HoldState,
): void {
  for (const line of taken) {
    const units = heldOf(hold, line) - line.units;
    if (units > 0) hold.lines.set(line.key, withUnits(line, units));
    else hold.lines.delete(line.key);
  }
  stock.change(hold, { state: hold.lines.size > 0 ? hold.state : whenEmpty });
}
