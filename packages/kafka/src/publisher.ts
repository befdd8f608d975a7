import {
  type BrokerSettings,
  connectOnDemand,
  type OutgoingMessage,
  type Publisher,
  type PublisherConnection,
} from '@acklast/core';
import { BatchWriter } from './batch-writer.js';
import { Cluster, type Leader, partitionsOf } from './cluster.js';
import { explain } from './errors.js';
import { partitionFor } from './partitioner.js';
import { produceBatches } from './requests.js';
import { parseTarget } from './settings.js';
import { ensureTopic, topicSetting } from './topic.js';

const BATCH_BYTES = 256 * 1024;
const REQUEST_BYTES = 4 * 1024 * 1024;
const LEADERS_MAX_AGE_MS = 5000;
/** Messages without a key go to the partitions in turn, this many at a time. */
const KEYLESS_RUN = 500;

/** Publishes to a Kafka topic, choosing partitions as Java's producer does. */
export function kafkaPublisher(settings: BrokerSettings): Publisher {
  const target = parseTarget(settings);
  return connectOnDemand(target.description, async () => {
    const cluster = new Cluster(target);
    try {
      const leaders = await ensureTopic(cluster);
      const limit = Number((await topicSetting(cluster, 'max.message.bytes')) ?? BATCH_BYTES);
      return new Producer(cluster, leaders, Math.min(limit, BATCH_BYTES));
    } catch (error) {
      cluster.close();
      throw explain(error, target);
    }
  });
}

/** One partition's share of a call to `publish`. */
interface Share {
  readonly partition: number;
  readonly messages: OutgoingMessage[];
  sent: number;
}

class Producer implements PublisherConnection {
  readonly #cluster: Cluster;
  readonly #batchBytes: number;
  readonly #writer = new BatchWriter();
  #leaders: Leader[];
  #leadersAt = Date.now();
  #keylessTurn = Math.floor(Math.random() * 1000);

  constructor(cluster: Cluster, leaders: Leader[], batchBytes: number) {
    this.#cluster = cluster;
    this.#leaders = leaders;
    this.#batchBytes = batchBytes;
  }

  async publish(messages: readonly OutgoingMessage[]): Promise<void> {
    try {
      if (Date.now() - this.#leadersAt > LEADERS_MAX_AGE_MS) {
        this.#leaders = await this.#cluster.leaders();
        this.#leadersAt = Date.now();
      }
      const shares = this.#share(messages);
      await Promise.all(this.#leaders.map((leader) => this.#send(leader, shares)));
    } catch (error) {
      throw explain(error, this.#cluster.target);
    }
  }

  async close(): Promise<void> {
    this.#cluster.close();
  }

  #share(messages: readonly OutgoingMessage[]): Share[] {
    const shares = partitionsOf(this.#leaders).map(
      (partition): Share => ({ partition, messages: [], sent: 0 }),
    );
    let keyless = 0;
    for (const message of messages) {
      if (message.key === undefined && keyless++ % KEYLESS_RUN === 0) this.#keylessTurn++;
      const partition =
        message.key === undefined
          ? this.#keylessTurn % shares.length
          : partitionFor(message.key, shares.length);
      shares[partition]?.messages.push(message);
    }
    return shares;
  }

  /** One request at a time, so that nothing is stored after a batch that the broker refused. */
  async #send({ address, partitions }: Leader, shares: readonly Share[]): Promise<void> {
    const led = new Set(partitions);
    const unsent = ({ sent, messages }: Share): boolean => sent < messages.length;
    let waiting = shares.filter((share) => led.has(share.partition) && unsent(share));
    while (waiting.length > 0) {
      const batches = [];
      let size = 0;
      for (const share of waiting) {
        if (size >= REQUEST_BYTES) break;
        const { bytes, count } = this.#writer.encode(share.messages, share.sent, this.#batchBytes);
        batches.push({ partition: share.partition, bytes });
        share.sent += count;
        size += bytes.length;
      }
      const broker = await this.#cluster.broker(address);
      await produceBatches(broker, this.#cluster.target.topic, batches);
      waiting = waiting.filter(unsent);
    }
  }
}
