import type { TraceContext } from '../inbox/broker.js';
import { jsonString } from '../inbox/json.js';
import { byteLength } from '../inbox/message.js';
import type { OutboxWriter } from '../inbox/store.js';
import type { Balance, LoadedStock } from './loaded-stock.js';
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
  const { eventId, type, holdId, outcome } = facts;
  // The fields that every outcome has are written by hand, in a third of the time.
  let payload = `{"outcomeId":"${outcomeId}","eventId":${jsonString(eventId)}`;
  if (type) payload += `,"type":"${type}"`;
  if (holdId !== undefined) payload += `,"holdId":${jsonString(holdId)}`;
  payload += `,"outcome":"${outcome}"`;
  if (outcome !== 'applied' || facts.late || facts.shortfall) payload += particularsOf(facts);
  payload += stock?.touched
    ? `,"balances":[${stock.touched.splice(0).map(balanceJson).join()}]}`
    : '}';
  if (payload.length * 3 > MAX_OUTCOME_BYTES && byteLength(payload) > MAX_OUTCOME_BYTES) {
    const { short, shortfall, ...brief } = facts;
    payload = JSON.stringify({ outcomeId, ...brief, detailOmitted: true } satisfies Outcome);
  }
  outbox.add({ id: outcomeId, key: facts.holdId ?? facts.eventId, payload, trace });
}

function particularsOf({ eventId, type, holdId, outcome, ...rest }: OutcomeFacts): string {
  const fields = JSON.stringify(rest).slice(1, -1);
  return fields && `,${fields}`;
}

function balanceJson({ sku, location, onHand, held, version }: Balance): string {
  const place = `"sku":${jsonString(sku)},"location":${jsonString(location)}`;
  return `{${place},"onHand":${onHand},"held":${held},"available":${onHand - held},"version":${version}}`;
}
