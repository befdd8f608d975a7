import type { Delivery, Entry, Handler, Inbox, Settlement } from '@acklast/core';
import type { Database } from '../database/port.js';
import { rows, run, type Session } from '../database/session.js';
import { sql, storable } from '../database/sql.js';
import { deliveryOf, STORED_DELIVERY, type StoredDelivery } from './envelope.js';
import { inboxId } from './registry.js';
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

interface Route<V, Tx extends Transaction> {
  readonly store: Store<Tx>;
  readonly handler: Handler<V, Tx>;
  readonly decode: Inbox<V>['decode'];
}

/** Rolls a retry back. */
class Abandoned extends Error {
  readonly result: RetryResult;

  constructor(result: RetryResult) {
    super(result.status);
    this.result = result;
  }
}

/** Sends a parked message through every check again. It stays parked unless it gets past them. */
export async function unpark<V, Tx extends Transaction>(
  { store, handler, decode }: Route<V, Tx>,
  { id, delivery }: { readonly id: number; readonly delivery: Delivery },
  { as, ignoreKey }: RetryOptions,
): Promise<RetryResult> {
  const decoded = await decode([ignoreKey ? { ...delivery, key: undefined } : delivery]);
  const entries = decoded.map(
    (entry): Entry<V> => (as === undefined ? entry : { ...entry, id: as }),
  );

  // A failed message's marker goes first, or the retry would be taken for a duplicate.
  async function before(session: Session): Promise<void> {
    await session.run(sql`
      DELETE FROM acklast.markers m USING acklast.rejections r
      WHERE r.id = ${id} AND r.status = 'parked' AND r.reason = 'handler_failed'
        AND (m.event_id, m.inbox) = (r.event_id, r.inbox) AND m.event_id = ${entries[0]?.id ?? null}
        AND settled_at IS NULL`);
  }

  // The parked row is taken after the handler's locks, in the order that a worker takes them.
  const taking: Handler<V, Tx> = {
    async handle(messages, tx) {
      const handled = await handler.handle(messages, tx);
      const taken = await tx.session.run(sql`
        UPDATE acklast.rejections SET status = 'retried', retry = NULL
        WHERE id = ${id} AND status = 'parked'`);
      if (taken.rowCount === 0) throw new Abandoned({ status: 'not_found' });
      return handled;
    },
  };

  try {
    const { verdicts } = await despiteRaces(() =>
      store.settle(taking, entries, { before, after: requirePassed }),
    );
    const [verdict] = verdicts;
    if (!verdict) return { status: 'duplicate' };
    if (verdict.state !== 'PROCESSED') return { status: 'requested' };
    return verdict.outcome === 'applied'
      ? { status: 'applied' }
      : { status: 'refused', reason: verdict.reason };
  } catch (error) {
    if (error instanceof Abandoned) return error.result;
    throw error;
  }
}

function requirePassed({ parked: [again], blocked, count }: Settlement): void {
  if (again)
    throw new Abandoned({ status: 'still_parked', reason: again.reason, detail: again.detail });
  if (count > 0) return;
  const detail = blocked ? 'the ledger has no stock yet' : 'expired holds are being freed';
  throw new Abandoned({ status: 'still_parked', reason: blocked?.reason ?? 'busy', detail });
}

/** Carries out one retry that an operator has asked of this inbox. False if there is none. */
export async function retryRequested<V>(
  database: Database,
  name: string,
  route: Route<V, Transaction>,
): Promise<boolean> {
  const [row] = await rows<StoredDelivery & { id: number; retry: RetryOptions }>(
    database,
    // A message that failed under a new ID keeps that ID.
    sql`SELECT id, ${STORED_DELIVERY}, jsonb_strip_nulls(jsonb_build_object('as',
                 CASE WHEN reason = 'handler_failed' THEN event_id END)) || retry AS retry
        FROM acklast.rejections
        WHERE inbox = ${inboxId(name)} AND retry IS NOT NULL ORDER BY id LIMIT 1`,
  );
  if (!row) return false;
  const result = await unpark(route, { id: row.id, delivery: deliveryOf(row) }, row.retry);
  if (result.status === 'still_parked') {
    await run(
      database,
      sql`UPDATE acklast.rejections SET retry = NULL, detail = ${storable(result.detail)} WHERE id = ${row.id}`,
    );
  }
  return true;
}
