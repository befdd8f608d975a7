import { byRow, type Line, type StockEvent, withUnits } from './event.js';
import { confirm, release } from './holds.js';
import type { LoadedStock } from './loaded-stock.js';
import { DONE, type EventOutcome, type Refusal, refuse, shortage } from './outcome.js';
import type { Outcome, RefusalReason } from './schemas.js';

/**
 * What to do with a reserve or hold that stock does not cover. `always` is an operator's word:
 * refuse it, whatever the stock.
 */
export type RefusalPolicy = 'record' | 'wait' | 'always';

/** No outcome yet, and nothing changed. */
interface NotYet {
  readonly outcome: 'wait';
  readonly reason: RefusalReason;
}

/** Decides one event that is not on record, and enters its effects in the loaded stock. */
export function decide(
  stock: LoadedStock,
  id: string,
  event: StockEvent,
  policy: RefusalPolicy,
): EventOutcome | NotYet {
  switch (event.type) {
    case 'reserve': {
      const lacking = lack(stock, event.lines, policy);
      if (lacking) return lacking;
      for (const line of event.lines) stock.move(line, id, 'reserve', -line.units, 0);
      return DONE;
    }
    case 'hold':
      return placeHold(stock, id, event, policy);
    case 'confirm':
      return confirm(stock, id, stock.hold(event.holdId), event.lines);
    case 'release':
      return release(stock, id, stock.hold(event.holdId), event.lines);
    case 'adjust':
      return adjust(stock, id, 'adjust', event.lines);
    case 'count': {
      const { expected, lines } = event;
      const [onHand = 0] = lines.map((line) => onHandOf(stock, line));
      if (expected !== null && expected !== onHand) return { ...refuse('count_mismatch'), onHand };
      return adjust(stock, id, 'count', changesTo(stock, lines));
    }
  }
}

function lack(
  stock: LoadedStock,
  lines: readonly Line[],
  policy: RefusalPolicy,
): Refusal | NotYet | undefined {
  const refusal = shortage(stock, lines);
  if (policy === 'always') return refusal ?? refuse('insufficient_stock');
  // A worker started before the first import must not refuse its whole backlog.
  const waits = policy === 'wait' || !stock.hasStock;
  return refusal && waits ? { outcome: 'wait', reason: refusal.reason } : refusal;
}

function placeHold(
  stock: LoadedStock,
  id: string,
  { holdId, lines, ttlSeconds }: Extract<StockEvent, { type: 'hold' }>,
  policy: RefusalPolicy,
): EventOutcome | NotYet {
  const hold = stock.hold(holdId);
  if (hold.eventId !== null) return refuse('hold_exists');
  if (hold.state === 'released') return refuse('hold_closed');
  const lacking = lack(stock, lines, policy);
  if (lacking?.outcome === 'refused') stock.change(hold, { eventId: id, state: 'refused' });
  if (lacking) return lacking;
  for (const line of lines) stock.move(line, id, 'hold', 0, line.units);
  const deadline = ttlSeconds === null ? null : stock.now + ttlSeconds * 1000;
  stock.change(hold, { eventId: id, state: 'open', lines: byRow(lines), deadline });
  return DONE;
}

function onHandOf(stock: LoadedStock, line: Line): number {
  return stock.balances.get(line.key)?.onHand ?? 0;
}

/** The signed lines that would bring on hand to each line's units. */
function changesTo(stock: LoadedStock, lines: readonly Line[]): Line[] {
  return lines.map((line) => withUnits(line, line.units - onHandOf(stock, line)));
}

function adjust(
  stock: LoadedStock,
  id: string,
  kind: 'adjust' | 'count' | 'import',
  changes: readonly Line[],
): EventOutcome {
  const overflows = ({ key, units }: Line): boolean => {
    const { onHand = 0, held = 0 } = stock.balances.get(key) ?? {};
    return ![units, onHand + units, onHand + units - held].every(Number.isSafeInteger);
  };
  if (changes.some(overflows)) return refuse('overflow');
  let shortfall: Outcome['shortfall'];
  for (const line of changes) {
    const { sku, location, onHand, held } = stock.move(line, id, kind, line.units, 0);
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
  stock: LoadedStock,
  id: string,
  lines: readonly Line[],
  mode: ImportMode,
): EventOutcome {
  const changes = (mode === 'set' ? changesTo(stock, lines) : lines).filter(
    ({ key, units }) => !stock.balances.has(key) || (mode !== 'create' && units !== 0),
  );
  return adjust(stock, id, 'import', changes);
}
