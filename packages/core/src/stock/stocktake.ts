// What reports the physical world: adjustments, counts and imports. Stock need not cover these.
import { type Line, type StockEvent, withUnits } from './event.js';
import { type Balance, type LoadedStock, sinceKey } from './loaded-stock.js';
import { DONE, type EventOutcome, refuse } from './outcome.js';
import type { Outcome } from './schemas.js';

/** How far a sender's clock may be ahead of the database's. More is likely a wrong time zone. */
export const MAX_CLOCK_LEAD_MS = 60_000;

export function adjust(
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

/**
 * The on hand that a figure from `asOf` is to be compared with: today's, less what has moved since.
 * Undefined if a later count stands, or those movements could not be loaded.
 */
function onHandAt(stock: LoadedStock, line: Line, asOf: number | undefined): number | undefined {
  const balance = stock.balances.get(line.key);
  if (!balance || asOf === undefined || asOf > stock.now) return balance?.onHand ?? 0;
  const earlier = stock.flowsSince.get(sinceKey(line, asOf));
  if (earlier === undefined || asOf < (balance.countedAt ?? asOf)) return undefined;
  return balance.onHand - balance.flow - earlier;
}

export function count(
  stock: LoadedStock,
  id: string,
  { lines, expected, asOf }: Extract<StockEvent, { type: 'count' }>,
): EventOutcome {
  const line = lines[0] as Line;
  if (asOf !== undefined && asOf > stock.now + MAX_CLOCK_LEAD_MS) return refuse('count_in_future');
  const onHand = stock.balances.get(line.key)?.onHand ?? 0;
  const then = onHandAt(stock, line, asOf);
  if (then === undefined) return { ...refuse('count_stale'), onHand };
  if (expected !== null && expected !== then) return { ...refuse('count_mismatch'), onHand };
  const outcome = adjust(stock, id, 'count', [withUnits(line, line.units - then)]);
  if (outcome.outcome === 'applied') noteCount(stock, line, asOf ?? stock.now);
  return outcome;
}

function noteCount(stock: LoadedStock, { key }: Line, takenAt: number): void {
  (stock.balances.get(key) as Balance).countedAt = Math.min(takenAt, stock.now);
}

/** For a row that exists, `create` leaves it, `set` overwrites on hand, and `add` adds to it. */
export type ImportMode = 'create' | 'set' | 'add';

export interface ImportLine extends Line {
  readonly floor?: number | undefined;
}

/**
 * Enters part of an import, with each stock row at most once. A row left as it is gets no movement.
 * With `asOf`, the lines of a `set` are figures from that time.
 */
export function decideImport(
  stock: LoadedStock,
  id: string,
  lines: readonly ImportLine[],
  mode: ImportMode,
  asOf?: number,
): EventOutcome {
  const changes: ImportLine[] = [];
  const counted: Line[] = [];
  for (const line of lines) {
    const balance = stock.balances.get(line.key);
    if (balance && mode === 'create') continue;
    const units =
      mode === 'set' ? line.units - (onHandAt(stock, line, asOf) ?? line.units) : line.units;
    const isRecounted = !balance || units !== 0;
    if (isRecounted || (line.floor ?? balance.floor) !== balance.floor)
      changes.push({ ...line, units });
    if (isRecounted && asOf !== undefined) counted.push(line);
  }
  const outcome = adjust(stock, id, 'import', changes);
  if (outcome.outcome === 'refused') return outcome;
  for (const { key, floor } of changes) {
    if (floor !== undefined) stock.setFloor(stock.balances.get(key) as Balance, floor);
  }
  for (const line of counted) noteCount(stock, line, asOf as number);
  return outcome;
}
