import type { Books } from './books.js';
import type { Line } from './event.js';
import type { Outcome, RefusalReason } from './schemas.js';

export type Refusal = { readonly outcome: 'refused'; readonly reason: RefusalReason } & Pick<
  Outcome,
  'short' | 'onHand'
>;

export type Decision =
  ({ readonly outcome: 'applied' } & Pick<Outcome, 'late' | 'shortfall'>) | Refusal;

export const DONE: Decision = { outcome: 'applied' };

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
export function shortage(books: Books, lines: readonly Line[]): Refusal | undefined {
  let unknown: Outcome['short'];
  let short: Outcome['short'];
  for (const line of lines) {
    const balance = books.balances.get(line.key);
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
