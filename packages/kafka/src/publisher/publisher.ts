import { type BrokerSettings, connectOnDemand, type Publisher, routeName } from '@acklast/core';
import { Cluster } from '../client/cluster.js';
import { Directory } from '../client/directory.js';
import { openTopic } from '../client/open-topic.js';
import { explain } from '../errors.js';
import { type KafkaSettings, parseTarget } from '../settings.js';
import { Producer } from './producer.js';

const BATCH_BYTES = 256 * 1024;

/** Publishes to a Kafka topic, choosing partitions as Java's producer does. */
export function kafkaPublisher(settings: BrokerSettings & KafkaSettings): Publisher {
  const target = parseTarget(settings);
  const directory = new Directory(target.seeds);
  const failingSince = new Map<number, number>();
  const publisher = connectOnDemand(target.description, async () => {
    const cluster = new Cluster(target, directory);
    try {
      const topic = await openTopic(cluster);
      const limit = Number((await topic.setting('max.message.bytes')) ?? BATCH_BYTES);
      return new Producer(topic, Math.min(limit, BATCH_BYTES), failingSince);
    } catch (error) {
      cluster.close();
      throw explain(error, target);
    }
  });
  return {
    ...publisher,
    name: target.topic,
    at: (route) => kafkaPublisher({ ...settings, name: routeName(route, settings.name) }),
  };
}
