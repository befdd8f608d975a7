import { serverAddressing, type WorkerAdapter } from '@acklast/core';
import { kafkaPublisher } from './publisher/publisher.js';
import { DEFAULT_PORT, SCHEMES } from './settings.js';
import { kafkaSource } from './source/source.js';

export { kafkaPublisher, kafkaSource };

export const kafkaAdapter: WorkerAdapter = {
  ...serverAddressing('kafka', { kafka: DEFAULT_PORT, kafkas: DEFAULT_PORT }),
  schemes: SCHEMES,
  source: kafkaSource,
  publisher: kafkaPublisher,
};
