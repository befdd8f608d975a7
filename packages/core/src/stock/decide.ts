import type { Books } from './books.js';
import { type Decision, DONE, type Refusal, refuse, shortage } from './decision.js';
import { byRow, type Line, type StockEvent } from './event.js';
import { confirm, release } from './holds.js';
import type { Outcome, RefusalReason } from './schemas.js';

/**
 * What to do with a reserve or hold that stock does not cover. `always` is an operator's word:
 * refuse it, whatever the stock.
 */
export type RefusalPolicy = 'record' | 'wait' | 'always';

/** No decision yet, and nothing changed. */
export interface Wait {
  readonly outcome: 'wait';
  readonly reason: RefusalReason;
}

/** Decides one event that is not on record, and enters its effects in the books. */
export function decide(
  books: Books,
  id: string,
  event: StockEvent,
  policy: RefusalPolicy,
): Decision | Wait {
  switch (event.type) {
    case 'reserve': {
      const lacking = lack(books, event.lines, policy);
      if (lacking) return lacking;
      for (const line of event.lines) books.move(line, [id, 'reserve', -line.units, 0]);
      return DONE;
    }
    case 'hold':
      return placeHold(books, id, event, policy);
    case 'confirm':
      return confirm(books, id, books.hold(event.holdId), event.lines);
    case 'release':
      return release(books, id, books.hold(event.holdId), event.lines);
    case 'adjust':
      return adjust(books, id, 'adjust', event.lines);
    case 'count': {
      const { expected, lines } = event;
      const [onHand = 0] = lines.map((line) => onHandOf(books, line));
      if (expected !== null && expected !== onHand) return { ...refuse('count_mismatch'), onHand };
      return adjust(books, id, 'count', changesTo(books, lines));
    }
  }
}

function lack(
  books: Books,
  lines: readonly Line[],
  policy: RefusalPolicy,
): Refusal | Wait | undefined {
  const refusal = shortage(books, lines);
  if (policy === 'always') return refusal ?? refuse('insufficient_stock');
  // A worker started before the first import must not refuse its whole backlog.
  const waits = policy === 'wait' || !books.hasStock;
  return refusal && waits ? { outcome: 'wait', reason: refusal.reason } : refusal;
}

function placeHold(
  books: Books,
  id: string,
  { holdId, lines, ttlSeconds }: Extract<StockEvent, { type: 'hold' }>,
  policy: RefusalPolicy,
): Decision | Wait {
  const hold = books.hold(holdId);
  if (hold.eventId !== null) return refuse('hold_exists');
  if (hold.state === 'released') return refuse('hold_closed');
  const lacking = lack(books, lines, policy);
  if (lacking?.outcome === 'refused') books.change(hold, { eventId: id, state: 'refused' });
  if (lacking) return lacking;
  for (const line of lines) books.move(line, [id, 'hold', 0, line.units]);
  const deadline = ttlSeconds === null ? null : books.now + ttlSeconds * 1000;
  books.change(hold, { eventId: id, state: 'open', lines: byRow(lines), deadline });
  return DONE;
}

function onHandOf(books: Books, line: Line): number {
  return books.balances.get(line.key)?.onHand ?? 0;
}

/** The signed lines that would bring on hand to each line's units. */
function changesTo(books: Books, lines: readonly Line[]): Line[] {
  return lines.map((line) => ({ ...line, units: line.units - onHandOf(books, line) }));
}

function adjust(
  books: Books,
  id: string,
  kind: 'adjust' | 'count' | 'import',
  changes: readonly Line[],
): Decision {
  const overflows = ({ key, units }: Line): boolean => {
    const { onHand = 0, held = 0 } = books.balances.get(key) ?? {};
    return ![units, onHand + units, onHand + units - held].every(Number.isSafeInteger);
  };
  if (changes.some(overflows)) return refuse('overflow');
  let shortfall: Outcome['shortfall'];
  for (const line of changes) {
    const { sku, location, onHand, held } = books.move(line, [id, kind, line.units, 0]);
    if (onHand >= held) continue;
    shortfall ??= [];
    shortfall.push({ sku, location, units: held - onHand });
  }
  return shortfall ? { outcome: 'applied', shortfall } : DONE;
}

/** For a row that exists, `create` leaves it, `set` overwrites on hand, and `add` adds to it. */
export type ImportMode = 'create' | 'set' | 'add';

/** Enters part of an import, with each stock row at most once. A row left as it is gets no movement. */
export function decideImport(
  books: Books,
  id: string,
  lines: readonly Line[],
  mode: ImportMode,
): Decision {
  const changes = (mode === 'set' ? changesTo(books, lines) : lines).filter(
    ({ key, units }) => !books.balances.has(key) || (mode !== 'create' && units !== 0),
  );
  return adjust(books, id, 'import', changes);
}
