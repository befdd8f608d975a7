import type { Channel } from 'amqplib';

export interface Counts {
  readonly ready: number;
  readonly consumers: number;
}

/** RabbitMQ waits 250 ms for a queue's leader, so an answer this late may be its giving up. */
const LATE_MS = 200;
/** Longer than it takes to replace a leader whose node has died. */
const ELECTION_MS = 2000;
/** The same with a wide margin, for when there is a sign that this is under way. */
const SLOW_ELECTION_MS = 15_000;

/**
 * Counts a queue. When a quorum queue's leader is missing or slow, RabbitMQ answers 0 messages and 0
 * consumers, so that answer is a blank. Any other comes from the queue itself.
 */
export class Gauge {
  channel: Channel;
  readonly #queue: string;
  /** When the present run of prompt blanks began. */
  #quietSince: number | undefined;
  /** How long that run must last. */
  #doubtMs = ELECTION_MS;

  constructor(channel: Channel, queue: string) {
    this.channel = channel;
    this.#queue = queue;
  }

  /** Undefined for a blank. */
  async read(): Promise<Counts | undefined> {
    const askedAt = performance.now();
    const { messageCount, consumerCount } = await this.channel.checkQueue(this.#queue);
    if (messageCount > 0 || consumerCount > 0) {
      this.#quietSince = undefined;
      this.#doubtMs = messageCount > 0 ? SLOW_ELECTION_MS : ELECTION_MS;
      return { ready: messageCount, consumers: consumerCount };
    }
    const tookMs = performance.now() - askedAt;
    const isLate = tookMs > LATE_MS && tookMs - (await this.#roundTripMs()) > LATE_MS;
    this.#quietSince = isLate ? undefined : (this.#quietSince ?? askedAt);
    return undefined;
  }

  /**
   * Whether the blanks so far mean what they say. A frozen leader makes them late, a dead one is
   * soon replaced, and `reach`, the share of the nodes that are up, says whether it can be.
   */
  async isVacant(reach: () => Promise<number>): Promise<boolean> {
    if (!this.#isPastDoubt()) return false;
    const share = await reach();
    if (share < 1) this.#doubtMs = SLOW_ELECTION_MS;
    if (share < 0.5) this.#quietSince = undefined;
    await this.read();
    return this.#isPastDoubt();
  }

  #isPastDoubt(): boolean {
    return performance.now() - (this.#quietSince ?? Infinity) >= this.#doubtMs;
  }

  /** Times a request that involves no queue and changes nothing. */
  async #roundTripMs(): Promise<number> {
    const askedAt = performance.now();
    await this.channel.cancel('no such consumer');
    return performance.now() - askedAt;
  }
}
