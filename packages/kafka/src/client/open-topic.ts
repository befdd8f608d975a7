import { SettingsError } from '@acklast/core';
import { persist } from '../errors.js';
import { check, errorFromCode, errorType } from '../protocol/kafkajs.js';
import { CREATE_TOPICS } from '../protocol/topic-apis.js';
import type { ValueOf } from '../protocol/wire.js';
import type { Cluster } from './cluster.js';
import { LATEST, listOffsets } from './offsets.js';
import { Topic } from './topic.js';

const CLUSTER_DEFAULT = -1;
const REPLICAS = 3;
const NOT_CONTROLLER = 41;
const CREATE_MS = 8000;
const MIN_IN_SYNC = 'min.insync.replicas';
const SETTINGS = {
  'cleanup.policy': 'delete',
  'retention.ms': -1,
  'retention.bytes': -1,
  // Kafka's default leaves no room for a key and headers beside a 1 MiB payload.
  'max.message.bytes': 2 * 1024 * 1024,
};

type Created = ValueOf<typeof CREATE_TOPICS.response>['topics'][number] & { refusal: string };

/** Finds the target's topic, and creates it if it is missing and that is allowed. */
export async function openTopic(cluster: Cluster): Promise<Topic> {
  const topic = new Topic(cluster);
  try {
    await topic.refresh();
    return topic;
  } catch (error) {
    if (errorType(error) !== 'UNKNOWN_TOPIC_OR_PARTITION') throw error;
  }
  await createTopic(cluster);
  await persist(cluster.closed, async () => {
    await topic.refresh();
    await listOffsets(topic, topic.partitions, LATEST);
  });
  return topic;
}

/**
 * Metadata leaves out a broker that is down, so counting brokers would give too few replicas for
 * good. The controller knows them all: ask for three, and for fewer only if it has no room.
 */
async function createTopic(cluster: Cluster): Promise<void> {
  const missing = `${cluster.target.description}: the topic does not exist`;
  if (!cluster.target.create) throw new SettingsError(`${missing}; create it, or allow acklast to`);

  // A trial shows the cluster's defaults, to a user who may read the topic's settings.
  const trial = await request(cluster, CLUSTER_DEFAULT, SETTINGS);
  const fewest = Math.max(1, trial.replicas);
  const usualInSync = Number(trial.settings.find(({ name }) => name === MIN_IN_SYNC)?.value ?? 1);
  let result = trial;
  if (trial.refusal !== 'INVALID_REPLICATION_FACTOR') {
    for (let replicas = Math.max(REPLICAS, fewest); replicas >= fewest; replicas--) {
      const inSync = Math.min(replicas, Math.max(usualInSync, replicas >= REPLICAS ? 2 : 1));
      result = await request(cluster, replicas, { ...SETTINGS, [MIN_IN_SYNC]: inSync });
      if (result.refusal !== 'INVALID_REPLICATION_FACTOR') break;
    }
  }
  const { refusal, error } = result;
  if (/AUTHORIZATION|POLICY|INVALID_(CONFIG|PARTITIONS|TOPIC)/.test(refusal)) {
    throw new SettingsError(
      `${missing} and the broker refuses to create it (${refusal}); create it`,
    );
  }
  if (refusal !== 'TOPIC_ALREADY_EXISTS') check(error);
}

/** With `CLUSTER_DEFAULT` replicas it is only a trial. */
function request(cluster: Cluster, replicas: number, values: object): Promise<Created> {
  const { topic: name, partitions } = cluster.target;
  const settings = Object.entries(values).map(([name, value]) => ({ name, value: String(value) }));
  return cluster.any(async (link) => {
    const { topics } = await link.send(CREATE_TOPICS, {
      topics: [{ name, partitions, replicas, placements: [], settings }],
      timeoutMs: CREATE_MS,
      validateOnly: replicas === CLUSTER_DEFAULT,
    });
    const [topic] = topics;
    if (!topic || topic.error === NOT_CONTROLLER) throw errorFromCode(NOT_CONTROLLER);
    return { ...topic, refusal: topic.error ? errorType(errorFromCode(topic.error)) : '' };
  });
}
