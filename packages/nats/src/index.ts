import { serverAddressing, type WorkerAdapter } from '@acklast/core';
import { DEFAULT_PORT } from './connection.js';
import { covers } from './names.js';
import { natsPublisher } from './publisher.js';
import { natsSource } from './source.js';

export { natsPublisher, natsSource };

export const natsAdapter: WorkerAdapter = {
  ...serverAddressing('nats', { nats: DEFAULT_PORT, tls: DEFAULT_PORT }),
  consumes: (source, subject) => covers(source.name, subject),
  schemes: ['nats', 'tls'],
  source: natsSource,
  publisher: natsPublisher,
};
