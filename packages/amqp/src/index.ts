import { serverAddressing, type WorkerAdapter } from '@acklast/core';
import { PORTS } from './connect.js';
import { amqpPublisher } from './publisher.js';
import { amqpSource } from './source.js';

export type { AmqpPublisherSettings } from './publisher.js';
export { amqpPublisher, amqpSource };

export const amqpAdapter: WorkerAdapter = {
  ...serverAddressing('rabbitmq', PORTS),
  schemes: Object.keys(PORTS),
  source: amqpSource,
  publisher: amqpPublisher,
};
