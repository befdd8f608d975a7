import type { Delivery, Entry, Handler, Inbox } from '@acklast/core';
import type { Session } from '../database/session.js';
import { sql } from '../database/sql.js';
import { despiteRaces, type Store } from './store.js';
import type { Transaction } from './transaction.js';

export interface RetryOptions {
  /** A new event ID, which a conflict needs. */
  readonly as?: string | undefined;
  /** Skip the check that the message's key is its SKU. */
  readonly ignoreKey?: boolean | undefined;
}

export type RetryResult =
  | { readonly status: 'applied' | 'duplicate' | 'not_found' }
  /** Left to the process that has the inbox's handler. */
  | { readonly status: 'requested' }
  | { readonly status: 'refused'; readonly reason: string }
  | { readonly status: 'still_parked'; readonly reason: string; readonly detail: string };

class Abandoned extends Error {
  readonly result: RetryResult;

  constructor(result: RetryResult) {
    super(result.status);
    this.result = result;
  }
}

/** Sends a parked message through every check again. It stays parked unless it gets past them. */
export async function unpark<V, Tx extends Transaction>(
  {
    store,
    handler,
    decode,
  }: { store: Store<Tx>; handler: Handler<V, Tx>; decode: Inbox<V>['decode'] },
  { id, delivery }: { readonly id: number; readonly delivery: Delivery },
  { as, ignoreKey }: RetryOptions,
): Promise<RetryResult> {
  const decoded = await decode([ignoreKey ? { ...delivery, key: undefined } : delivery]);
  const entries = decoded.map(
    (entry): Entry<V> => (as === undefined ? entry : { ...entry, id: as }),
  );

  async function before(session: Session): Promise<void> {
    // A failed message's marker goes with it, or the retry would be taken for a duplicate.
    const taken = await session.json<number>(sql`
      WITH taken AS (
        UPDATE acklast.rejections SET status = 'retried', retry = NULL
        WHERE id = ${id} AND status = 'parked' RETURNING inbox, event_id, reason
      ), freed AS (
        DELETE FROM acklast.markers m USING taken
        WHERE (m.event_id, m.inbox) = (taken.event_id, taken.inbox)
          AND taken.reason = 'handler_failed' AND settled_at IS NULL AND ${as === undefined}::bool
      )
      SELECT count(*)::text AS json FROM taken`);
    if (taken === 0) throw new Abandoned({ status: 'not_found' });
  }

  let reason = '';
  const noting: Handler<V, Tx> = {
    async handle(messages, tx) {
      const handled = await handler.handle(messages, tx);
      const [verdict] = handled.verdicts;
      if (verdict && 'reason' in verdict) reason = verdict.reason;
      return handled;
    },
  };

  try {
    const settlement = await despiteRaces(() =>
      store.settle(noting, entries, {
        before,
        after({ parked: [again], blocked, count }) {
          if (again) {
            throw new Abandoned({
              status: 'still_parked',
              reason: again.reason,
              detail: again.detail,
            });
          }
          if (count > 0) return;
          const detail = blocked ? 'the ledger has no stock yet' : 'expired holds are being freed';
          throw new Abandoned({
            status: 'still_parked',
            reason: blocked?.reason ?? 'busy',
            detail,
          });
        },
      }),
    );
    if (settlement.refused) return { status: 'refused', reason };
    if (settlement.stored) return { status: 'requested' };
    return { status: settlement.applied ? 'applied' : 'duplicate' };
  } catch (error) {
    if (error instanceof Abandoned) return error.result;
    throw error;
  }
}
