import { Backoff, type Clock } from './clock.js';
import { BatchError, StaleReadError, StoreError } from './errors.js';
import type { Entry } from './message.js';
import type { Observer } from './observer.js';
import type { Inbox, Settlement } from './store.js';

/** More in a row than this is no longer a race between workers, and gets reported and a pause. */
const MAX_STALE_READS = 20;

/** Settles batches through whatever goes wrong: waits out an outage, halves a batch that fails. */
export class Settler<V> {
  readonly #inbox: Inbox<V>;
  readonly #clock: Clock;
  readonly #observe: Observer;
  readonly #backoff: Backoff;
  #limit: number;
  /** Entries of the last failed batch that are still to come. The limit stays low until they pass. */
  #suspects = 0;
  #staleReads = 0;

  constructor(inbox: Inbox<V>, clock: Clock, observe: Observer) {
    this.#inbox = inbox;
    this.#clock = clock;
    this.#observe = observe;
    this.#backoff = new Backoff(clock);
    this.#limit = inbox.limits.messages;
  }

  /**
   * Commits at least the first of `waiting`, however long that takes, and says how many. Returns
   * undefined once `abandon` aborts; it never interrupts a transaction.
   */
  async next(waiting: readonly Entry<V>[], abandon: AbortSignal): Promise<Settlement | undefined> {
    while (!abandon.aborted) {
      const batch = this.#cut(waiting);
      const started = this.#clock.now();
      this.#observe({ type: 'settling', size: batch.length });
      let settlement: Settlement;
      try {
        settlement = await this.#inbox.settle(batch, waiting);
      } catch (error) {
        if (!this.#mend(batch, error)) await this.#backoff.wait(abandon);
        continue;
      }
      this.#observe({ type: 'settled', settlement, durationMs: this.#clock.now() - started });
      this.#staleReads = 0;
      this.#resize(batch.length, settlement);
      if (settlement.count > 0) {
        this.#backoff.reset();
        return settlement;
      }
      if (settlement.blocked) await this.#backoff.wait(abandon);
    }
    return undefined;
  }

  #cut(waiting: readonly Entry<V>[]): Entry<V>[] {
    let { bytes, weight } = this.#inbox.limits;
    let count = 0;
    for (const entry of waiting) {
      bytes -= entry.delivery.payload?.length ?? 0;
      if (entry.kind === 'message') weight -= entry.weight;
      if (count === this.#limit || (count > 0 && (bytes < 0 || weight < 0))) break;
      count++;
    }
    return waiting.slice(0, count);
  }

  #resize(offered: number, { count, blocked }: Settlement): void {
    const { messages } = this.#inbox.limits;
    this.#suspects = Math.max(0, this.#suspects - count);
    // What a transaction leaves over was loaded for nothing, so the next one is offered less.
    if (blocked) this.#limit = 1;
    else if (count < offered) this.#limit = Math.min(count * 2 || 1, messages);
    else if (this.#suspects === 0) this.#limit = Math.min(this.#limit * 4, messages);
  }

  /** Returns whether the next try can start at once. Rethrows what is not a passing fault. */
  #mend(batch: readonly Entry<V>[], error: unknown): boolean {
    if (error instanceof StaleReadError && ++this.#staleReads <= MAX_STALE_READS) return true;
    if (error instanceof StoreError) {
      this.#observe({ type: 'fault', part: 'database', error });
      // A batch that is too much for the database can look like an outage.
      this.#limit = Math.ceil(this.#limit / 2);
      return false;
    }
    if (!(error instanceof BatchError)) throw error;
    this.#observe({ type: 'fault', part: 'batch', error });

    const alone = batch.length === 1 ? batch[0] : undefined;
    if (error.costsTry && alone?.kind === 'message' && !alone.failure) {
      alone.failure = { error: error.message, final: false, cause: error.cause };
      this.#suspects = 0;
      return true;
    }
    this.#limit = Math.ceil(batch.length / 2);
    this.#suspects = batch.length;
    return !alone;
  }
}
