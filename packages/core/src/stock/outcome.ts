import type { Line } from './event.js';
import type { LoadedStock } from './loaded-stock.js';
import type { Outcome, RefusalReason } from './schemas.js';

export type Refusal = { readonly outcome: 'refused'; readonly reason: RefusalReason } & Pick<
  Outcome,
  'short' | 'onHand'
>;

export type EventOutcome =
  ({ readonly outcome: 'applied' } & Pick<Outcome, 'late' | 'shortfall'>) | Refusal;

export const DONE: EventOutcome = { outcome: 'applied' };

export function refuse(reason: RefusalReason, short?: Outcome['short']): Refusal {
  return short ? { outcome: 'refused', reason, short } : { outcome: 'refused', reason };
}

export function shortLine(
  { sku, location, units }: Line,
  available: number,
): NonNullable<Outcome['short']>[number] {
  return { sku, location, units, available };
}

/** Why available stock does not cover every line, if it does not. */
export function shortage(stock: LoadedStock, lines: readonly Line[]): Refusal | undefined {
  let unknown: Outcome['short'];
  let short: Outcome['short'];
  for (const line of lines) {
    const balance = stock.balances.get(line.key);
    if (!balance) {
      unknown ??= [];
      unknown.push(shortLine(line, 0));
    } else if (balance.onHand - balance.held < line.units) {
      short ??= [];
      short.push(shortLine(line, balance.onHand - balance.held));
    }
  }
  if (unknown) return refuse('unknown_sku', unknown);
  return short && refuse('insufficient_stock', short);
}
