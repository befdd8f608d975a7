import { setTimeout as sleep } from 'node:timers/promises';
import type { SourceContext, Wakeup } from '@acklast/core';
import { type Fetched, fetchFrom } from '../client/fetch.js';
import { BEGINNING, EARLIEST, listOffsets, type Mark } from '../client/offsets.js';
import { type Led, noLeader, type Topic } from '../client/topic.js';
import { isFatal, retryMs } from '../errors.js';
import { errorFromCode } from '../protocol/kafkajs.js';
import { splitBatches } from '../records/batch-reader.js';
import { Trouble } from './trouble.js';
import type { Claim, Window } from './window.js';

const OFFSET_OUT_OF_RANGE = 1;
const UNREADABLE_RETRY_MS = 10_000;

export interface FetcherParts {
  readonly topic: Topic;
  /** The topic's ID when the subscription opened. */
  readonly topicId: string;
  readonly window: Window;
  readonly context: SourceContext;
  readonly stopped: AbortSignal;
  /** Notified whenever the window, the claims or the leaders change. */
  readonly changed: Wakeup;
  mayRead(partition: number): boolean;
  onFetched(): void;
  onFailure(error: unknown): void;
}

/**
 * Keeps the window filled from the claimed partitions, with one fetch under way per leader. A
 * partition that fails rests for a moment and is tried again, while the others go on.
 */
export class Fetcher {
  readonly claims = new Map<number, Claim>();
  readonly #parts: FetcherParts;
  /** The leaders that have a loop. */
  readonly #running = new Set<string>();
  readonly #resting = new Set<Claim>();
  readonly #troubles = new WeakMap<Claim, Trouble>();
  readonly #damage = new WeakMap<Claim, { offset: number; trouble: Trouble }>();

  constructor(parts: FetcherParts) {
    this.#parts = parts;
  }

  /** Adds those of `claims` whose partitions are not claimed yet. */
  claim(claims: readonly Claim[]): void {
    for (const claim of claims) {
      if (!this.claims.has(claim.partition)) this.claims.set(claim.partition, claim);
    }
    this.follow();
  }

  /** Ends every claim but those on `partitions`. */
  keepOnly(partitions: readonly number[]): void {
    const kept = new Set(partitions);
    for (const partition of this.claims.keys()) {
      if (!kept.has(partition)) this.claims.delete(partition);
    }
    this.#parts.window.dropUnread((claim) => !kept.has(claim.partition));
  }

  /** Fetches from the leaders that the topic names now. */
  follow(): void {
    const { topic, changed, onFailure } = this.#parts;
    for (const claim of this.#due()) {
      if (!topic.leaderOf(claim.partition)) this.#retry(claim, noLeader());
    }
    for (const name of topic.byLeader(this.claims.values()).keys()) {
      if (this.#running.has(name)) continue;
      this.#running.add(name);
      this.#run(name).catch(onFailure);
    }
    changed.notify();
  }

  /** Nothing is skipped. Another replica's copy may be whole, so the batch is tried again. */
  unreadable(claim: Claim, error: unknown): void {
    const { offset } = claim.position;
    const known = this.#damage.get(claim);
    const trouble = known?.offset === offset ? known.trouble : this.#newTrouble(claim);
    this.#damage.set(claim, { offset, trouble });
    trouble.note(error, 0);
    this.#rest(claim, UNREADABLE_RETRY_MS);
  }

  #due(): Claim[] {
    const { mayRead } = this.#parts;
    return [...this.claims.values()].filter((c) => !this.#resting.has(c) && mayRead(c.partition));
  }

  async #run(name: string): Promise<void> {
    const { topic, window, changed, stopped, onFetched } = this.#parts;
    for (let turn = 0; !stopped.aborted; ) {
      const led = window.wantsMore && topic.byLeader(this.#due()).get(name);
      if (!led) {
        await changed.wait();
        continue;
      }
      // The first partitions can use up the response, so each takes its turn in front.
      led.items.push(...led.items.splice(0, turn++ % led.items.length));
      await this.#fetch(led);
      onFetched();
    }
  }

  async #fetch({ leader, items: claims }: Led<Claim>): Promise<void> {
    const { topic, topicId } = this.#parts;
    const asked = claims.map((claim) => {
      const { partition, position } = claim;
      const epoch = topic.epochOf(partition);
      // An answer is void if the claim has ended, has moved or has a new leader by then.
      const stands = (): boolean =>
        this.claims.get(partition) === claim &&
        claim.position === position &&
        topic.epochOf(partition) === epoch;
      return { claim, stands };
    });
    const answers = await fetchFrom(topic, topicId, leader, claims).catch((error: Error) => error);
    for (const { claim, stands } of asked) {
      if (!stands()) continue;
      try {
        if (answers instanceof Error) throw answers;
        const fetched = answers.get(claim.partition);
        if (fetched?.error === OFFSET_OUT_OF_RANGE) await this.#resumeAtEarliest(claim, stands);
        else if (fetched) this.#accept(claim, fetched);
        this.#troubles.delete(claim);
      } catch (error) {
        if (isFatal(error)) throw error;
        this.#retry(claim, error);
      }
    }
  }

  #accept(claim: Claim, fetched: Fetched): void {
    if (fetched.error) throw errorFromCode(fetched.error);
    try {
      if (fetched.diverged) this.#rewind(claim, fetched.diverged);
      else this.#parts.window.add(claim, splitBatches(fetched));
    } catch (error) {
      this.unreadable(claim, error);
    }
  }

  /** `shared` is where the leader's log ends the last epoch that it shares with what was read. */
  #rewind(claim: Claim, shared: Mark): void {
    const { offset } = claim.position;
    const resume = Math.min(offset, shared.offset);
    if (resume < offset) {
      const lost = `Kafka lost offsets ${resume} to ${offset - 1} of partition ${claim.partition}`;
      this.#reportGap(claim, `${lost} in an election; resuming at ${resume}`, { diverged: resume });
    }
    this.#parts.window.jump(claim, { offset: resume, epoch: shared.epoch });
  }

  async #resumeAtEarliest(claim: Claim, stands: () => boolean): Promise<void> {
    const { partition, position } = claim;
    const starts = await listOffsets(this.#parts.topic, [partition], EARLIEST);
    if (!stands()) return;
    const earliest = starts.get(partition)?.offset ?? 0;
    const gap = earliest - position.offset;
    const resuming = `of partition ${partition}; resuming at ${earliest}`;
    if (gap <= 0) {
      this.#reportGap(claim, `Offset ${position.offset} is past the end ${resuming}`, { earliest });
    } else if (position !== BEGINNING) {
      this.#reportGap(claim, `Kafka deleted ${gap} unread offsets ${resuming}`, { earliest, gap });
    }
    this.#parts.window.jump(claim, { offset: earliest, epoch: -1 });
  }

  #retry(claim: Claim, error: unknown): void {
    if (this.#parts.stopped.aborted) return;
    const trouble = this.#troubles.get(claim) ?? this.#newTrouble(claim);
    this.#troubles.set(claim, trouble);
    trouble.note(error);
    this.#rest(claim, retryMs(trouble.failures));
  }

  #rest(claim: Claim, ms: number): void {
    const { topic, stopped } = this.#parts;
    this.#resting.add(claim);
    // The subscription's own watch on the topic decides whether a failed refresh breaks it.
    void sleep(ms, undefined, { ref: false }).then(async () => {
      if (stopped.aborted) return;
      await topic.refresh().catch(() => undefined);
      this.#resting.delete(claim);
      this.follow();
    });
  }

  #newTrouble({ partition }: Claim): Trouble {
    const { context, topic } = this.#parts;
    const what = `Partition ${partition} is held up, and the others go on`;
    return new Trouble(what, context, { topic: topic.name, partition });
  }

  #reportGap({ partition, position }: Claim, message: string, details: object): void {
    const { context, topic } = this.#parts;
    context.warn(
      message,
      { topic: topic.name, partition, offset: position.offset, ...details },
      'gap',
    );
  }
}
