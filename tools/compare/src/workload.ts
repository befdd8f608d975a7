import { Random } from './random.js';

export const SKUS = Array.from({ length: 10_000 }, (_, index) => `sku-${index}`);
const MAX_UNITS = 5;
const HOT_PERCENT = 20;
const HOLD_PERCENT = 15;
const RESENT_PERCENT = 2;
/** How far back a repeat may reach. */
const RECENT = 1000;
/** A confirm comes at most one of these many events after its hold. */
const GAPS = [1, 10, 1000, 50_000];
const HOLD_SECONDS = 7 * 24 * 3600;

export interface Message {
  readonly key: string;
  readonly payload: string;
  /** Whether it must reach the ledger after the earlier messages of its key. */
  readonly ordered: boolean;
}

/** IDs sort as their events were made. */
export function eventId(serial: number): string {
  return `order-${String(serial).padStart(9, '0')}`;
}

export function serialOf(id: string): number {
  return Number(id.slice('order-'.length));
}

/**
 * Seeded reserves, and holds that are each confirmed. Stock covers them all, so each must apply.
 * The messages are the same however many are asked for at a time.
 */
export class Workload {
  readonly stockPerSku: number;
  /** What the events so far take from each SKU, once every hold is confirmed. */
  readonly debits = new Map<string, number>();
  /** How many have been made. */
  events = 0;
  readonly #total: number;
  readonly #random: Random;
  /** The hold to confirm, by the serial number of the event that will do it. */
  readonly #due = new Map<number, string>();
  readonly #recent: Message[] = [];

  constructor(seed: number, totalEvents: number) {
    this.#random = new Random(seed);
    this.#total = totalEvents;
    this.stockPerSku = totalEvents * MAX_UNITS;
  }

  /** Some earlier events come again among them, as a producer's retry would leave them. */
  next(events: number): Message[] {
    const messages: Message[] = [];
    for (const end = this.events + events; this.events < end; this.events++) {
      const message = this.#make(this.events);
      this.#recent[this.events % RECENT] = message;
      messages.push(message);
      if (this.#random.below(100) < RESENT_PERCENT) messages.push(this.#random.pick(this.#recent));
    }
    return messages;
  }

  #make(serial: number): Message {
    const message = (key: string, fields: object, ordered = true): Message => {
      return { key, ordered, payload: JSON.stringify({ eventId: eventId(serial), ...fields }) };
    };
    const due = this.#due.get(serial);
    if (due) {
      this.#due.delete(serial);
      return message(due, { type: 'confirm', holdId: due });
    }

    const random = this.#random;
    const sku = random.below(100) < HOT_PERCENT ? 'sku-0' : random.pick(SKUS);
    const units = 1 + random.below(MAX_UNITS);
    this.debits.set(sku, (this.debits.get(sku) ?? 0) + units);
    if (random.below(100) < HOLD_PERCENT) {
      let confirmAt = serial + 1 + random.below(random.pick(GAPS));
      while (this.#due.has(confirmAt)) confirmAt++;
      if (confirmAt < this.#total) {
        const holdId = `cart-${serial}`;
        this.#due.set(confirmAt, holdId);
        return message(holdId, { type: 'hold', holdId, ttlSeconds: HOLD_SECONDS, sku, units });
      }
    }
    return message(sku, { sku, units }, false);
  }
}
