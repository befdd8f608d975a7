import { APPLIED, refused, type Verdict } from '../inbox/lifecycle.js';
import type { Entry, Message } from '../inbox/message.js';
import type { BatchLimits, Handled, Handler, InboxTransaction } from '../inbox/store.js';
import { announce } from './announce.js';
import type { Books } from './books.js';
import { decide, type RefusalPolicy } from './decide.js';
import type { Decision } from './decision.js';
import type { StockEvent } from './event.js';
import { expire } from './holds.js';

/** `weight` counts lines. */
export const STOCK_BATCH_LIMITS: BatchLimits = {
  messages: 20_000,
  bytes: 4 * 1024 * 1024,
  weight: 50_000,
};

export interface Loaded {
  readonly books: Books;
  /** More holds are past their deadline than one transaction takes. */
  readonly moreDue: boolean;
}

export interface StockTransaction extends InboxTransaction {
  /** Locks the holds that the events name and those past their deadline, then their stock rows. */
  load(events: readonly StockEvent[]): Promise<Loaded>;
  /** Writes the books' changes with the commit. */
  save(books: Books): void;
}

/**
 * The ledger as an inbox handler: load, decide, write. Given no messages, it only expires holds.
 * `waiting` is all that the worker has in hand, this batch included.
 */
export function stockHandler(
  policy: RefusalPolicy,
  waiting: readonly Entry<StockEvent>[],
): Handler<StockEvent, StockTransaction> {
  return {
    async handle(messages, tx) {
      const { books, moreDue } = await tx.load(messages.map((message) => message.value));
      books.hasStock ||= bringsItsOwnStock(waiting);
      if (tx.outbox.hasDestination) books.touched = [];
      expireHolds(books, tx);
      // No event is decided while an expired hold still counts against available.
      const handled = moreDue ? { verdicts: [] } : decideAll(books, messages, tx, policy);
      tx.save(books);
      return handled;
    },
    parked({ id, reason, detail, delivery }, { outbox }) {
      if (!outbox.hasDestination || id === undefined) return;
      if (reason === 'conflict' || reason === 'handler_failed') return;
      const facts = {
        eventId: id,
        outcome: 'parked',
        reason,
        detail: detail.slice(0, 2000),
      } as const;
      announce(outbox, facts, undefined, delivery.trace);
    },
  };
}

/**
 * Whether an empty ledger is being stocked by these events, so that waiting for an import would only
 * keep that stock out. A few deliveries in a backlog of sales do not show that.
 */
function bringsItsOwnStock(entries: readonly Entry<StockEvent>[]): boolean {
  const stocked = new Set<string>();
  const named = new Set<string>();
  for (const entry of entries) {
    if (entry.kind === 'rejection') continue;
    const event = entry.value;
    const stocks = event.type === 'adjust' || (event.type === 'count' && !event.expected);
    for (const { key } of event.lines) {
      named.add(key);
      if (stocks) stocked.add(key);
    }
  }
  return stocked.size > 0 && stocked.size >= named.size / 2;
}

function expireHolds(books: Books, { outbox }: StockTransaction): void {
  for (const hold of books.holds.values()) {
    const eventId = expire(books, hold);
    if (eventId === undefined || !outbox.hasDestination) continue;
    announce(outbox, { eventId, outcome: 'expired', type: 'hold', holdId: hold.holdId }, books);
  }
}

function decideAll(
  books: Books,
  messages: readonly Message<StockEvent>[],
  { outbox }: StockTransaction,
  policy: RefusalPolicy,
): Handled {
  const verdicts: Verdict[] = [];
  let linesLeft = STOCK_BATCH_LIMITS.weight;
  for (const { id, value: event, delivery } of messages) {
    // A whole-hold confirm or release only shows its weight here.
    if (linesLeft < 0) break;
    const holdId = 'holdId' in event ? event.holdId : undefined;
    linesLeft -= event.lines.length || (books.holds.get(holdId ?? '')?.lines.size ?? 0);
    const decision = decide(books, id, event, policy);
    if (decision.outcome === 'wait') return { verdicts, blockedBy: decision.reason };
    verdicts.push(verdictOf(decision));
    if (!outbox.hasDestination) continue;
    announce(outbox, { eventId: id, type: event.type, holdId, ...decision }, books, delivery.trace);
  }
  return { verdicts };
}

function verdictOf(decision: Decision): Verdict {
  if (decision.outcome === 'applied') return APPLIED;
  const { reason, short, onHand } = decision;
  const hasDetail = short !== undefined || onHand !== undefined;
  return refused(reason, hasDetail ? JSON.stringify({ short, onHand }) : undefined);
}
