import { setTimeout as sleep } from 'node:timers/promises';
import { type Settled, type SourceContext, type Subscription, Wakeup } from '@acklast/core';
import type { KafkaDelivery } from './batch-reader.js';
import type { Cluster } from './cluster.js';
import { explain, whenReady } from './errors.js';
import { Fetcher } from './fetcher.js';
import type { Group } from './group.js';
import { countBacklog, pinLatest, startOffsets } from './progress.js';
import { TopicWatch } from './topic.js';
import { type Claim, Window } from './window.js';

/** A heartbeat is also how a member hears of a rebalance. */
const HEARTBEAT_MS = 500;
const TOPIC_CHECK_MS = 2000;
/** How long a rebalance waits for held deliveries, which saves their redelivery. */
const DRAIN_MS = 2000;
const CLOSE_MS = 4000;

interface Options {
  readonly prefetch: number;
  readonly leaseMs: number;
  readonly context: SourceContext;
}

export class KafkaSubscription implements Subscription<KafkaDelivery> {
  readonly #cluster: Cluster;
  readonly #group: Group;
  readonly #topic: TopicWatch;
  readonly #window: Window;
  readonly #fetcher: Fetcher;
  readonly #heartbeatMs: number;
  readonly #drainMs: number;
  readonly #changed = new Wakeup();
  /** Its reason is what `receive` rejects with. */
  readonly #stop = new AbortController();
  #commits: Promise<void> = Promise.resolve();
  #rebalancing = false;
  #assignedPartitionCount = 0;

  constructor(cluster: Cluster, group: Group, { prefetch, leaseMs, context }: Options) {
    this.#cluster = cluster;
    this.#group = group;
    this.#topic = new TopicWatch(cluster);
    this.#window = new Window(prefetch);
    this.#heartbeatMs = Math.min(HEARTBEAT_MS, leaseMs / 3);
    this.#drainMs = Math.min(DRAIN_MS, leaseMs / 3);
    this.#fetcher = new Fetcher({
      cluster,
      context,
      window: this.#window,
      changed: this.#changed,
      stopped: this.#stop.signal,
      onFetched: () => this.#moved(),
      onFailure: (error) => this.#fail(error),
    });
  }

  async start(fromLatest: boolean): Promise<void> {
    await this.#topic.refresh();
    // The broker takes an outsider's offsets only while the group is empty, so this cannot
    // overtake a member. Where the group is in use for another topic, a member has to do it.
    const pinned = !fromLatest || (await pinLatest(this.#cluster, this.#group));
    await this.#join(pinned);
    this.#repeat(this.#heartbeatMs, () => this.#stayInGroup());
    this.#repeat(TOPIC_CHECK_MS, () => this.#topic.refresh());
  }

  async receive(max: number, signal: AbortSignal): Promise<readonly KafkaDelivery[]> {
    while (!signal.aborted) {
      this.#stop.signal.throwIfAborted();
      try {
        const deliveries = this.#rebalancing ? [] : this.#window.take(max);
        if (deliveries.length > 0) {
          this.#changed.notify();
          return deliveries;
        }
        await this.#changed.wait(signal);
      } catch (error) {
        this.#fail(error);
      }
    }
    return [];
  }

  async acknowledge({ deliveries }: Settled<KafkaDelivery>): Promise<void> {
    this.#window.acknowledge(deliveries);
    this.#moved();
    await this.#commits;
    this.#stop.signal.throwIfAborted();
  }

  backlog(): Promise<number> {
    return countBacklog(this.#cluster, this.#group).catch((error) => {
      throw explain(error, this.#cluster.target);
    });
  }

  async close(): Promise<void> {
    this.#fail(new Error('the subscription is closed'));
    const deadline = setTimeout(() => this.#cluster.close(), CLOSE_MS);
    await this.#commit();
    await this.#group.leave().catch(() => undefined);
    clearTimeout(deadline);
    this.#cluster.close();
  }

  #fail(error: unknown): void {
    this.#stop.abort(explain(error, this.#cluster.target));
    this.#changed.notify();
  }

  #moved(): void {
    this.#changed.notify();
    void this.#commit();
  }

  /** Commits what is settled, after the commits before it. A failure breaks the subscription. */
  #commit(): Promise<void> {
    this.#commits = this.#commits.then(() => this.#commitNow()).catch((e) => this.#fail(e));
    return this.#commits;
  }

  async #commitNow(): Promise<void> {
    const due = (): Claim[] =>
      [...this.#fetcher.claims.values()].filter((claim) => claim.settled !== claim.committed);
    if (due().length === 0) return;
    await this.#topic.confirmSame();
    const claims = due();
    if (claims.length === 0) return;
    const offsets = new Map(claims.map(({ partition, settled }) => [partition, settled]));
    // The next heartbeat hears of a refusal too. Claims that outlast the rejoin are still due then.
    if ((await this.#group.commit(offsets)) !== 'member') return;
    for (const claim of claims) claim.committed = offsets.get(claim.partition) ?? claim.committed;
  }

  async #stayInGroup(): Promise<void> {
    const standing = await this.#group.heartbeat();
    if (standing === 'member' && this.#topic.partitionCount === this.#assignedPartitionCount)
      return;
    this.#rebalancing = true;
    if (standing !== 'evicted') await this.#drain();
    if (!this.#stop.signal.aborted) await this.#join(true);
    this.#rebalancing = false;
    this.#moved();
  }

  async #drain(): Promise<void> {
    const deadline = AbortSignal.timeout(this.#drainMs);
    while (this.#window.held > 0 && !deadline.aborted) await this.#changed.wait(deadline);
    await this.#commit();
  }

  async #join(pinned: boolean): Promise<void> {
    const [cluster, group] = [this.#cluster, this.#group];
    this.#assignedPartitionCount = this.#topic.partitionCount;
    const own = await group.join(this.#topic.partitionCount, (kept) =>
      this.#fetcher.keepOnly(kept),
    );
    if (!pinned && !(await pinLatest(cluster, group))) return this.#join(false);
    const leaders = await whenReady(() => cluster.leaders());
    const offsets = await whenReady(() => startOffsets(cluster, group, leaders));
    for (const partition of offsets.keys()) {
      if (!own.includes(partition)) offsets.delete(partition);
    }
    this.#fetcher.claim(offsets, leaders);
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
