import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Settled,
  type SourceContext,
  type Subscription,
  unlessAborted,
  Wakeup,
} from '@acklast/core';
import type { Group } from '../client/group.js';
import type { Topic } from '../client/topic.js';
import { explain, isFatal, persist } from '../errors.js';
import type { KafkaDelivery } from '../records/batch-reader.js';
import { Committer } from './committer.js';
import { Fetcher } from './fetcher.js';
import type { Progress } from './progress.js';
import { Trouble } from './trouble.js';
import { Window } from './window.js';

/** A heartbeat is also how a member hears of a rebalance. */
const HEARTBEAT_MS = 500;
/** With this many records held, commits are spaced out, since each is costly for the broker. */
const BUSY_FROM = 20;
const COMMIT_GAP_MS = 25;
const TOPIC_CHECK_MS = 1000;
/** Bounds what is read again if Kafka forgets the group's offsets. */
const NOTE_MS = 60_000;
/** How long a rebalance waits for held deliveries, which saves their redelivery. */
const DRAIN_MS = 2000;
const CLOSE_MS = 4000;
const CLOSE_RETRY_MS = 1000;

interface Parts {
  readonly topic: Topic;
  readonly group: Group;
  readonly progress: Progress;
  readonly context: SourceContext;
  readonly prefetch: number;
  readonly leaseMs: number;
}

/**
 * Follows leaders and the coordinator in place. It breaks if no broker answers, or the topic goes.
 */
export class KafkaSubscription implements Subscription<KafkaDelivery> {
  readonly #parts: Parts;
  readonly #topicId: string;
  readonly #window: Window;
  readonly #fetcher: Fetcher;
  readonly #committer: Committer;
  readonly #groupTrouble: Trouble;
  readonly #changed = new Wakeup();
  /** Its reason is what `receive` rejects with. */
  readonly #stop = new AbortController();
  #rebalancing = false;
  #assignedPartitionCount = 0;

  constructor(parts: Parts) {
    const { topic, group, progress, context, prefetch } = parts;
    this.#parts = parts;
    this.#topicId = topic.id;
    this.#window = new Window(prefetch, (tenure, error) => this.#fetcher.unreadable(tenure, error));
    this.#fetcher = new Fetcher({
      topic,
      topicId: topic.id,
      context,
      window: this.#window,
      changed: this.#changed,
      stopped: this.#stop.signal,
      mayRead: (partition) => progress.mayRead(partition),
      onFetched: () => void this.#moved(),
      onFailure: (error) => this.#fail(error),
    });
    const trouble = (what: string): Trouble => new Trouble(what, context, { group: group.name });
    this.#groupTrouble = trouble("Waiting for the group's coordinator");
    this.#committer = new Committer(group, this.#fetcher.tenures, trouble('Cannot commit offsets'));
  }

  /** Joins the group. Any error has been through `explain` already. */
  async start(): Promise<void> {
    const { progress, leaseMs } = this.#parts;
    this.#repeat(TOPIC_CHECK_MS, () => this.#watchTopic());
    const joining = this.#join().catch((error) => this.#fail(error));
    await unlessAborted(this.#stop.signal, joining);
    await this.#moved();
    this.#stop.signal.throwIfAborted();
    this.#repeat(Math.min(HEARTBEAT_MS, leaseMs / 3), () => this.#stayInGroup());
    this.#repeat(TOPIC_CHECK_MS, async () => {
      if (progress.withholding) await progress.update();
    });
    // A stale note only costs more duplicates, so a database error here is ignored.
    this.#repeat(NOTE_MS, () => progress.update().catch(() => undefined));
  }

  async receive(max: number, signal: AbortSignal): Promise<readonly KafkaDelivery[]> {
    while (!signal.aborted) {
      this.#stop.signal.throwIfAborted();
      const wanted = this.#window.wantsMore;
      const deliveries = this.#rebalancing ? [] : this.#window.take(max);
      // Dropping an unreadable batch makes room too.
      if (deliveries.length > 0 || wanted !== this.#window.wantsMore) this.#changed.notify();
      if (deliveries.length > 0) return deliveries;
      await this.#changed.wait(signal);
    }
    return [];
  }

  async acknowledge({ deliveries }: Settled<KafkaDelivery>): Promise<void> {
    this.#window.acknowledge(deliveries);
    await this.#moved();
    this.#stop.signal.throwIfAborted();
    if (this.#window.held >= BUSY_FROM) await sleep(COMMIT_GAP_MS);
  }

  backlog(): Promise<number> {
    const { progress, topic } = this.#parts;
    return progress.backlog().catch((error) => {
      throw explain(error, topic.cluster.target);
    });
  }

  async close(): Promise<void> {
    const { topic, group } = this.#parts;
    const { cluster } = topic;
    this.#fail(new Error('the subscription is closed'));
    const deadline = setTimeout(() => cluster.close(), CLOSE_MS);
    for (const step of [() => this.#committer.flush(), () => group.leave()]) {
      await persist(cluster.closed, step, CLOSE_RETRY_MS).catch(() => undefined);
    }
    clearTimeout(deadline);
    cluster.close();
  }

  #fail(error: unknown): void {
    this.#stop.abort(explain(error, this.#parts.topic.cluster.target));
    this.#changed.notify();
  }

  #moved(): Promise<void> {
    this.#changed.notify();
    return this.#committer.request().catch((error) => this.#fail(error));
  }

  /** Also finds a new leader while the old one is silent, or answers as if it still led. */
  async #watchTopic(): Promise<void> {
    const { topic } = this.#parts;
    await topic.refresh();
    topic.expect(this.#topicId);
    this.#fetcher.follow();
  }

  async #stayInGroup(): Promise<void> {
    const { topic, group } = this.#parts;
    const standing = await this.#withCoordinator(() => group.heartbeat());
    if (standing !== 'member' || topic.partitionCount !== this.#assignedPartitionCount) {
      this.#rebalancing = true;
      if (standing !== 'evicted') await this.#drain();
      await this.#join();
      this.#rebalancing = false;
    }
    void this.#moved();
  }

  async #drain(): Promise<void> {
    const deadline = AbortSignal.timeout(Math.ceil(Math.min(DRAIN_MS, this.#parts.leaseMs / 3)));
    while (this.#window.held > 0 && !deadline.aborted) await this.#changed.wait(deadline);
    await this.#moved();
  }

  async #join(): Promise<void> {
    const { topic, group, progress, context } = this.#parts;
    const own = await this.#withCoordinator(() => {
      this.#assignedPartitionCount = topic.partitionCount;
      return group.join((kept) => this.#fetcher.keepOnly(kept));
    });
    const tenures = await this.#withCoordinator(() =>
      progress.tenures(own).catch(async (error) => {
        // Another client's open transaction can hold the offsets back for longer than the lease.
        await group.heartbeat();
        throw error;
      }),
    );
    this.#fetcher.adopt(tenures);
    context.roster?.report(own.length > 0 ? 'active' : 'standby');
  }

  /** Retries `step` for as long as the subscription lasts, unless it fails fatally. */
  async #withCoordinator<T>(step: () => Promise<T>): Promise<T> {
    const { signal } = this.#stop;
    const attempt = (): Promise<T> =>
      step().catch((error) => {
        if (!isFatal(error) && !signal.aborted) this.#groupTrouble.note(error);
        throw error;
      });
    const result = await persist(signal, attempt, Number.POSITIVE_INFINITY);
    this.#groupTrouble.clear();
    return result;
  }

  #repeat(everyMs: number, step: () => Promise<void>): void {
    const run = async (): Promise<never> => {
      for (;;) {
        await sleep(everyMs, undefined, { signal: this.#stop.signal });
        await step();
      }
    };
    run().catch((error) => this.#fail(error));
  }
}
