import type { Adapter } from '@acklast/core';
import { kafkaPublisher } from './publisher/publisher.js';
import { SCHEMES } from './settings.js';
import { kafkaSource } from './source/source.js';

export type { BearerToken, TokenCallback } from './protocol/bearer.js';
export type { KafkaSettings } from './settings.js';
export { kafkaPublisher, kafkaSource };

export const kafkaAdapter: Adapter = {
  schemes: SCHEMES,
  source: kafkaSource,
  publisher: kafkaPublisher,
};
