import type { Verdict } from './lifecycle.js';
import type { Entry, Message, Rejection, Retry } from './message.js';
import type { Handler, InboxTransaction, Result, Settlement } from './store.js';
import { triage } from './triage.js';

/** The body of every transaction: triage, handle what is fresh, and record what became of each. */
export async function settleIn<V, Tx extends InboxTransaction>(
  tx: Tx,
  handler: Handler<V, Tx>,
  entries: readonly Entry<V>[],
): Promise<Settlement> {
  const { fresh, fates } = triage(entries, tx.known);
  const messages = [...fresh.values()];
  const { verdicts, blockedBy } = await handler.handle(messages, tx);

  const tally = { applied: 0, refused: 0, duplicates: 0, stored: 0 };
  const results: Result[] = [];
  const parked: Rejection[] = [];
  const unparked: Retry[] = [];
  let decided = 0;
  for (const fate of fates) {
    const result =
      fate === 'duplicate' || fate.kind === 'rejection'
        ? fate
        : resultOf(fate, verdicts[decided++]);
    if (!result) break;
    const { retry } = entries[results.length] as Entry<V>;
    results.push(result);
    // A retry that fails a check is parked already.
    if (retry && fate !== 'duplicate' && fate.kind === 'rejection') continue;
    if (retry) unparked.push(retry);
    if (result === 'duplicate') tally.duplicates++;
    else if ('kind' in result) parked.push(result);
    else if (result.state === 'PROCESSED') tally[result.outcome]++;
    else tally.stored++;
  }

  if (unparked.length > 0) await tx.unpark(unparked);
  for (const rejection of parked.length > 0 ? await tx.park(parked) : []) {
    const { id = '' } = rejection;
    if (!tx.known.has(id) && !fresh.has(id)) handler.parked?.(rejection, tx);
  }
  await tx.mark(messages, verdicts);
  const message = messages[verdicts.length];
  const blocked = message && blockedBy ? { message, reason: blockedBy } : undefined;
  if (blocked && !blocked.message.retry) await tx.noteBlocked(blocked);
  const published = !tx.outbox.isEmpty;
  return { ...tally, count: results.length, parked, results, blocked, published };
}

function resultOf(message: Message, verdict: Verdict | undefined): Result | undefined {
  if (verdict?.state !== 'PARKED') return verdict;
  const { id, content, delivery } = message;
  const detail = verdict.error;
  return { kind: 'rejection', reason: 'handler_failed', detail, id, content, delivery };
}
