import type { Adapter } from '@acklast/core';
import { natsPublisher } from './publisher.js';
import { natsSource } from './source.js';

export { natsPublisher, natsSource };

export const natsAdapter: Adapter = {
  schemes: ['nats', 'tls'],
  source: natsSource,
  publisher: natsPublisher,
};
