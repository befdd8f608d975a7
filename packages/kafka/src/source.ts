import { SettingsError, type Source, type SourceContext, type SourceSettings } from '@acklast/core';
import { Cluster } from './cluster.js';
import { loadCodecs } from './codecs.js';
import { explain } from './errors.js';
import { Group } from './group.js';
import { parseTarget, positive } from './settings.js';
import { KafkaSubscription } from './subscription.js';
import { ensureTopic, topicSetting } from './topic.js';

const DEFAULT_PREFETCH = 60_000;
const DEFAULT_LEASE_MS = 10_000;

/** Consumes a Kafka topic as a member of a consumer group. */
export function kafkaSource(settings: SourceSettings): Source {
  const target = parseTarget(settings);
  const prefetch = positive('prefetch', settings.prefetch ?? DEFAULT_PREFETCH);
  const leaseMs = positive('leaseMs', settings.leaseMs ?? DEFAULT_LEASE_MS);
  if (settings.group === '') throw new SettingsError('The consumer group needs a name');
  let fromLatest = settings.from === 'latest';

  async function open(context: SourceContext): Promise<KafkaSubscription> {
    const cluster = new Cluster(target);
    const group = new Group(cluster, settings.group ?? context.defaultGroup, leaseMs);
    const subscription = new KafkaSubscription(cluster, group, { prefetch, leaseMs, context });
    try {
      await loadCodecs();
      await ensureTopic(cluster);
      await refuseCompaction(cluster, context);
      await group.connect();
      await subscription.start(fromLatest);
    } catch (error) {
      await subscription.close();
      throw explain(error, target);
    }
    // If the offsets vanish later, as they do with a deleted topic, nothing may be skipped.
    fromLatest = false;
    return subscription;
  }

  return { description: target.description, open };
}

async function refuseCompaction(cluster: Cluster, context: SourceContext): Promise<void> {
  const { description, topic } = cluster.target;
  const policy = await topicSetting(cluster, 'cleanup.policy');
  if (policy === undefined) {
    context.warn('Cannot check that the topic is not compacted; grant DescribeConfigs', { topic });
  } else if (policy.includes('compact')) {
    throw new SettingsError(
      `${description}: the topic is compacted, which discards unread messages; set cleanup.policy=delete`,
    );
  }
}
