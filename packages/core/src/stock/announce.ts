import type { TraceContext } from '../inbox/broker.js';
import { byteLength } from '../inbox/message.js';
import type { OutboxWriter } from '../inbox/store.js';
import type { LoadedStock } from './loaded-stock.js';
import type { Outcome } from './schemas.js';

const MAX_OUTCOME_BYTES = 512 * 1024;

export type OutcomeFacts = Omit<Outcome, 'outcomeId' | 'balances' | 'detailOmitted'>;

/** Writes an outcome to the outbox, with the balances moved since the last one. */
export function announce(
  outbox: OutboxWriter,
  facts: OutcomeFacts,
  stock?: LoadedStock,
  trace?: TraceContext,
): void {
  const outcomeId = outbox.nextId();
  const balances = stock?.touched?.splice(0).map(({ sku, location, onHand, held, version }) => {
    return { sku, location, onHand, held, available: onHand - held, version };
  });
  let payload = JSON.stringify({ outcomeId, ...facts, balances } satisfies Outcome);
  if (payload.length * 3 > MAX_OUTCOME_BYTES && byteLength(payload) > MAX_OUTCOME_BYTES) {
    const { short, shortfall, ...brief } = facts;
    payload = JSON.stringify({ outcomeId, ...brief, detailOmitted: true } satisfies Outcome);
  }
  outbox.add({ id: outcomeId, key: facts.holdId ?? facts.eventId, payload, trace });
}
