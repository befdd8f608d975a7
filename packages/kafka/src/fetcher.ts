import type { SourceContext, Wakeup } from '@acklast/core';
import { splitBatches } from './batch-reader.js';
import { type Cluster, EARLIEST, type Leader } from './cluster.js';
import { fetchPartitions, READ_UNCOMMITTED } from './requests.js';
import type { Claim, Window } from './window.js';

/** Shared among the brokers, so that a larger cluster does not need more memory. */
const FETCH_BYTES = 4 * 1024 * 1024;

export interface FetcherParts {
  readonly cluster: Cluster;
  readonly window: Window;
  readonly context: SourceContext;
  readonly stopped: AbortSignal;
  /** Notified whenever the window or the claims change. */
  readonly changed: Wakeup;
  onFetched(): void;
  onFailure(error: unknown): void;
}

/** Keeps the window filled from the claimed partitions, with one fetch under way per broker. */
export class Fetcher {
  readonly claims = new Map<number, Claim>();
  readonly #parts: FetcherParts;
  readonly #running = new Set<string>();
  #leaders = new Map<string, Leader>();

  constructor(parts: FetcherParts) {
    this.#parts = parts;
  }

  /** Claims those of `offsets` that are not claimed yet, and fetches from their leaders. */
  claim(offsets: ReadonlyMap<number, number>, leaders: readonly Leader[]): void {
    for (const [partition, offset] of offsets) {
      if (this.claims.has(partition)) continue;
      this.claims.set(partition, {
        partition,
        position: offset,
        settled: offset,
        committed: offset,
      });
    }
    this.#leaders = new Map(leaders.map((each) => [JSON.stringify(each.address), each]));
    for (const name of this.#leaders.keys()) {
      if (this.#running.has(name)) continue;
      this.#running.add(name);
      this.#run(name).catch(this.#parts.onFailure);
    }
    this.#parts.changed.notify();
  }

  /** Ends every claim but those on `partitions`. */
  keepOnly(partitions: readonly number[]): void {
    const kept = new Set(partitions);
    for (const partition of this.claims.keys()) {
      if (!kept.has(partition)) this.claims.delete(partition);
    }
    this.#parts.window.dropUnread((claim) => !kept.has(claim.partition));
  }

  async #run(name: string): Promise<void> {
    const { cluster, window, changed, stopped } = this.#parts;
    for (let turn = 0; !stopped.aborted; ) {
      const leader = this.#leaders.get(name);
      const claims = leader?.partitions.flatMap((partition) => this.claims.get(partition) ?? []);
      if (!leader || !claims?.length || !window.wantsMore) {
        await changed.wait();
        continue;
      }
      // The first partitions can use up the response, so each takes its turn in front.
      claims.push(...claims.splice(0, turn++ % claims.length));
      const broker = await cluster.broker(leader.address, 'fetch');
      const maxBytes = Math.ceil(FETCH_BYTES / this.#leaders.size);
      const asked = new Map(claims.map((claim) => [claim.partition, claim]));
      for (const fetched of await fetchPartitions(broker, cluster.target.topic, claims, maxBytes)) {
        const claim = asked.get(fetched.partition);
        if (!claim || !this.#holds(claim)) continue;
        if (fetched.outOfRange) await this.#resumeAtEarliest(claim, leader);
        else window.add(claim, splitBatches(fetched));
      }
      this.#parts.onFetched();
    }
  }

  #holds(claim: Claim): boolean {
    return this.claims.get(claim.partition) === claim;
  }

  async #resumeAtEarliest(claim: Claim, { address }: Leader): Promise<void> {
    const { cluster, window, context } = this.#parts;
    const { partition, position } = claim;
    const leaders = [{ address, partitions: [partition] }];
    const earliest = (await cluster.offsets(leaders, EARLIEST, READ_UNCOMMITTED)).get(partition);
    if (earliest === undefined || !this.#holds(claim)) return;
    const details = { topic: cluster.target.topic, partition, offset: position, earliest };
    if (position < earliest) {
      const gap = earliest - position;
      context.warn(
        `Kafka deleted ${gap} unread offsets of partition ${partition}; resuming at ${earliest}`,
        { ...details, gap },
      );
      window.add(claim, [{ bytes: Buffer.alloc(0), count: 0, nextOffset: earliest }]);
    } else {
      context.warn(
        `Offset ${position} is past the end of partition ${partition}; resuming at ${earliest}`,
        details,
      );
      // The log was cut back, so offsets read from it before now mean other records.
      window.dropUnread((other) => other === claim);
      this.claims.set(partition, {
        partition,
        position: earliest,
        settled: earliest,
        committed: -1,
      });
    }
  }
}
