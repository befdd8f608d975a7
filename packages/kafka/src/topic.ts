import { SettingsError } from '@acklast/core';
import { type Cluster, LATEST, type Leader, partitionsOf } from './cluster.js';
import { whenReady } from './errors.js';
import { errorType } from './kafkajs.js';
import { describeCluster, fetchTopicId, READ_UNCOMMITTED } from './requests.js';

const TOPIC_RESOURCE = 2;
/** Less than it takes to delete a topic, create it again and fill it. */
const CONFIRMED_FOR_MS = 25;
/** Kafka's default leaves no room for a key and headers beside a 1 MiB payload. */
const MAX_MESSAGE_BYTES = 2 * 1024 * 1024;

/** Creates the topic if it is missing and that is allowed, and waits until its leaders serve it. */
export async function ensureTopic(cluster: Cluster): Promise<Leader[]> {
  try {
    await cluster.leaders();
  } catch (error) {
    if (errorType(error) === 'UNKNOWN_TOPIC_OR_PARTITION') await createTopic(cluster);
    else if (errorType(error) !== 'LEADER_NOT_AVAILABLE') throw error;
  }
  return whenReady(async () => {
    const leaders = await cluster.leaders();
    await cluster.offsets(leaders, LATEST, READ_UNCOMMITTED);
    return leaders;
  });
}

/** Undefined if this user may not read the topic's settings. */
export async function topicSetting(cluster: Cluster, name: string): Promise<string | undefined> {
  const resource = { type: TOPIC_RESOURCE, name: cluster.target.topic, configNames: [name] };
  try {
    const { resources } = await (await cluster.seed()).describeConfigs({ resources: [resource] });
    return resources[0]?.configEntries.find((entry) => entry.configName === name)?.configValue;
  } catch (error) {
    if (errorType(error) === 'TOPIC_AUTHORIZATION_FAILED') return undefined;
    throw error;
  }
}

/** Follows the changes to a topic that fetching does not show. */
export class TopicWatch {
  partitionCount = 0;
  readonly #cluster: Cluster;
  #id: string | undefined;
  #confirmedAt = Number.NEGATIVE_INFINITY;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  async refresh(): Promise<void> {
    await this.confirmSame();
    this.partitionCount = partitionsOf(await this.#cluster.leaders()).length;
  }

  /** A commit names its topic by name only, so an old offset would skip a new topic's records. */
  async confirmSame(): Promise<void> {
    const now = performance.now();
    if (now - this.#confirmedAt < CONFIRMED_FOR_MS) return;
    const id = await fetchTopicId(await this.#cluster.seed(), this.#cluster.target.topic);
    this.#id ??= id;
    if (id !== this.#id) throw new Error('the topic was deleted and created again');
    this.#confirmedAt = now;
  }
}

async function createTopic(cluster: Cluster): Promise<void> {
  const { topic, partitions, create, description } = cluster.target;
  const missing = `${description}: the topic does not exist`;
  if (!create) throw new SettingsError(`${missing}; create it, or allow acklast to`);

  const seed = await cluster.seed();
  const { brokerCount, controller } = await describeCluster(seed);
  const replicationFactor = Math.min(3, brokerCount);
  const configEntries = Object.entries({
    'cleanup.policy': 'delete',
    'retention.ms': -1,
    'retention.bytes': -1,
    'max.message.bytes': MAX_MESSAGE_BYTES,
    'min.insync.replicas': replicationFactor === 3 ? 2 : 1,
  }).map(([name, value]) => ({ name, value: String(value) }));
  try {
    await (controller ? await cluster.broker(controller) : seed).createTopics({
      topics: [{ topic, numPartitions: partitions, replicationFactor, configEntries }],
    });
  } catch (error) {
    const type = errorType(error);
    if (type === 'TOPIC_ALREADY_EXISTS') return;
    if (!/AUTHORIZATION|POLICY|INVALID_(CONFIG|PARTITIONS|TOPIC)/.test(type)) throw error;
    throw new SettingsError(`${missing} and the broker refuses to create it (${type}); create it`);
  }
}
