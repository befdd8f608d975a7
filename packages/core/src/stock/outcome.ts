import type { Line } from './event.js';
import type { Outcome, RefusalReason } from './schemas.js';

export type Refusal = { readonly outcome: 'refused'; readonly reason: RefusalReason } & Pick<
  Outcome,
  'short' | 'onHand'
>;

export type EventOutcome =
  ({ readonly outcome: 'applied' } & Pick<Outcome, 'late' | 'shortfall' | 'lines'>) | Refusal;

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
