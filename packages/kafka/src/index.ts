import type { Adapter } from '@acklast/core';
import { kafkaPublisher } from './publisher.js';
import { SCHEMES } from './settings.js';
import { kafkaSource } from './source.js';

export { kafkaPublisher, kafkaSource };

export const kafkaAdapter: Adapter = {
  schemes: SCHEMES,
  source: kafkaSource,
  publisher: kafkaPublisher,
};
