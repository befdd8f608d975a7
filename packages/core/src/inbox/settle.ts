import type { Entry, Rejection } from './message.js';
import type { Handler, InboxTransaction, Settlement } from './store.js';
import { triage } from './triage.js';

/** The body of every transaction: triage, handle what is fresh, and record what became of each. */
export async function settleIn<V, Tx extends InboxTransaction>(
  tx: Tx,
  handler: Handler<V, Tx>,
  entries: readonly Entry<V>[],
): Promise<Settlement> {
  const { fresh, fates } = triage(entries, tx.known);
  const { verdicts, blockedBy } = await handler.handle(fresh, tx);

  const tally = { count: 0, applied: 0, refused: 0, duplicates: 0, stored: 0 };
  const parked: Rejection[] = [];
  let decided = 0;
  for (const fate of fates) {
    if (fate === 'duplicate') tally.duplicates++;
    else if (fate.kind === 'rejection') parked.push(fate);
    else {
      const verdict = verdicts[decided++];
      if (!verdict) break;
      if (verdict.state === 'PROCESSED') tally[verdict.outcome]++;
      else if (verdict.state === 'RECEIVED') tally.stored++;
      else {
        const { id, content, delivery } = fate;
        const detail = verdict.error;
        parked.push({ kind: 'rejection', reason: 'handler_failed', detail, id, content, delivery });
      }
    }
    tally.count++;
  }

  if (parked.length > 0) {
    for (const rejection of await tx.park(parked)) handler.parked?.(rejection, tx);
  }
  await tx.mark(fresh, verdicts);
  const message = fresh[verdicts.length];
  const blocked = message && blockedBy ? { message, reason: blockedBy } : undefined;
  if (blocked) await tx.noteBlocked(blocked);
  return { ...tally, parked, verdicts, blocked, published: !tx.outbox.isEmpty };
}
