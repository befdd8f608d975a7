import type { OutgoingMessage } from '@acklast/core';
import { Random } from './random.js';

export const SKUS = Array.from({ length: 10_000 }, (_, index) => `sku-${index}`);
const MAX_UNITS = 5;
const HOT_PERCENT = 20;
const RESENT_PERCENT = 2;

/** Events that are sent together. Their IDs, and no others, start with `prefix`. */
export interface Slice {
  readonly prefix: string;
  readonly events: number;
  /** Some events are here twice, as a producer's retry would leave them. */
  readonly messages: readonly OutgoingMessage[];
}

/** Seeded reservations that stock covers, so that each must apply, and the debits they add up to. */
export class Workload {
  readonly stockPerSku: number;
  /** Of the slices made so far. */
  readonly debits = new Map<string, number>();
  events = 0;
  readonly #random: Random;
  #slices = 0;

  constructor(seed: number, totalEvents: number) {
    this.#random = new Random(seed);
    this.stockPerSku = totalEvents * MAX_UNITS;
  }

  next(events: number): Slice {
    const random = this.#random;
    const prefix = `order-${this.#slices++}-`;
    const messages: OutgoingMessage[] = [];
    for (let index = 0; index < events; index++) {
      const sku = random.below(100) < HOT_PERCENT ? 'sku-0' : random.pick(SKUS);
      const units = 1 + random.below(MAX_UNITS);
      this.debits.set(sku, (this.debits.get(sku) ?? 0) + units);
      messages.push({ key: sku, payload: JSON.stringify({ eventId: prefix + index, sku, units }) });
      if (random.below(100) < RESENT_PERCENT) messages.push(random.pick(messages));
    }
    this.events += events;
    return { prefix, events, messages };
  }
}
