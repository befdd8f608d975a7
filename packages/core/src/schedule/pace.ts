import type { BatchLimits, BatchResult } from '../commit/store.js';

/** A call that gives way halves the batch. With this growth, about one batch in twenty has one. */
const CALM_GROWTH = 1.04;
/** Growth is slower under contention, since a larger batch on a busy row delays every lane. */
const CONTENDED_GROWTH = 1.008;
const LEAST_CALM = 0.1;

/** How many entries to offer a transaction, from how the last ones went. */
export class Pace {
  readonly #limits: BatchLimits;
  /** About how many entries a transaction gets through. Offering more wastes their lookups. */
  #fits: number;
  /** How many calls can share a transaction before they often have to give way. */
  #calm: number;

  constructor(limits: BatchLimits, first = limits.messages) {
    this.#limits = limits;
    this.#fits = first;
    this.#calm = Math.max(limits.messages, 2);
  }

  get size(): number {
    return Math.max(1, Math.floor(Math.min(this.#fits, this.#calm)));
  }

  get isContended(): boolean {
    return this.#calm < 2;
  }

  note(offered: number, { count, blocked, gaveWay }: BatchResult, durationMs: number): void {
    const { messages, ms = Infinity } = this.#limits;
    if (gaveWay) {
      this.#calm = Math.max(this.#calm / 2, LEAST_CALM);
      return;
    }
    const growth = this.isContended ? CONTENDED_GROWTH : CALM_GROWTH;
    this.#calm = Math.min(this.#calm * growth, Math.max(messages, 2));
    // A batch that ran out of time is followed by one about as large. Any other may grow quickly.
    const afterShort = ms < Infinity ? Math.ceil(count * 1.25) + 1 : count * 2 || 1;
    if (blocked || (count <= 1 && durationMs > ms)) this.#fits = 1;
    else this.#fits = Math.min(count < offered ? afterShort : this.#fits * 4, messages);
  }
}
