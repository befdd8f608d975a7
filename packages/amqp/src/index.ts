import type { Adapter } from '@acklast/core';
import { amqpPublisher } from './publisher.js';
import { amqpSource } from './source.js';

export { amqpPublisher, amqpSource };

export const amqpAdapter: Adapter = {
  schemes: ['amqp', 'amqps'],
  source: amqpSource,
  publisher: amqpPublisher,
};
