import { service, uniqueName } from '@acklast/servers';
import type { Defer } from '../cleanup.js';
import { amqpBacklog } from './amqp.js';
import type { Backlog } from './backlog.js';
import { kafkaBacklog } from './kafka.js';
import { natsBacklog } from './nats.js';

export const BROKERS = ['kafka', 'amqp', 'nats'] as const;
export type BrokerName = (typeof BROKERS)[number];

const backlogs = { kafka: kafkaBacklog, amqp: amqpBacklog, nats: natsBacklog };

/** A new, empty topic, queue or stream. */
export async function createBacklog(
  broker: BrokerName,
  defer: Defer,
  partitions?: number,
): Promise<Backlog> {
  const backlog = await backlogs[broker](await service(broker), uniqueName('bench'), partitions);
  defer(() => backlog.remove());
  return backlog;
}
