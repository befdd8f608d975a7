import type { Books, Hold } from './books.js';
import { type Decision, DONE, type Refusal, refuse, shortage, shortLine } from './decision.js';
import type { Line } from './event.js';

export function confirm(books: Books, id: string, hold: Hold, asked: readonly Line[]): Decision {
  if (hold.state === 'unseen') return refuse('unknown_hold');
  if (hold.state !== 'open' && hold.state !== 'expired') return refuse('hold_closed');
  const draw = drawOn(hold, asked);
  if ('reason' in draw) return draw;

  // An expired hold holds nothing, so its units are reserved afresh.
  const late = hold.state === 'expired';
  const lacking = late && shortage(books, draw.taken);
  if (lacking) return refuse('hold_expired', lacking.short);
  for (const line of draw.taken) {
    books.move(line, [id, 'confirm', -line.units, late ? 0 : -line.units]);
  }
  books.change(hold, { lines: draw.rest, state: draw.rest.length > 0 ? hold.state : 'confirmed' });
  return late ? { outcome: 'applied', late } : DONE;
}

export function release(books: Books, id: string, hold: Hold, asked: readonly Line[]): Decision {
  switch (hold.state) {
    case 'confirmed':
      return refuse('hold_closed');
    case 'released':
    case 'refused':
      return DONE;
    case 'unseen':
    case 'expired':
      if (hold.state === 'unseen' && asked.length > 0) return refuse('unknown_hold');
      books.change(hold, { state: 'released', lines: [] });
      return DONE;
    case 'open': {
      const draw = drawOn(hold, asked);
      if ('reason' in draw) return draw;
      for (const line of draw.taken) books.move(line, [id, 'release', 0, -line.units]);
      books.change(hold, { lines: draw.rest, state: draw.rest.length > 0 ? 'open' : 'released' });
      return DONE;
    }
  }
}

/** Frees the hold's units if its deadline has passed, and returns its event ID if so. */
export function expire(books: Books, hold: Hold): string | undefined {
  const { state, deadline, eventId } = hold;
  if (state !== 'open' || eventId === null || deadline === null || deadline > books.now) return;
  for (const line of hold.lines) books.move(line, [eventId, 'expiry', 0, -line.units]);
  books.change(hold, { state: 'expired' });
  return eventId;
}

function drawOn(
  hold: Hold,
  asked: readonly Line[],
): { readonly taken: readonly Line[]; readonly rest: readonly Line[] } | Refusal {
  if (asked.length === 0) return { taken: hold.lines, rest: [] };
  const left = new Map(hold.lines.map((line) => [line.key, line.units]));
  const short = [];
  for (const line of asked) {
    const held = left.get(line.key) ?? 0;
    if (held < line.units) short.push(shortLine(line, held));
    left.set(line.key, held - line.units);
  }
  if (short.length > 0) return refuse('exceeds_hold', short);
  const rest = hold.lines.map((line) => ({ ...line, units: left.get(line.key) ?? 0 }));
  return { taken: asked, rest: rest.filter((line) => line.units > 0) };
}
