import type { Adapters } from '@acklast/worker';

export const adapters: Adapters = {
  'kafka://': async () => (await import('@acklast/kafka')).kafkaAdapter,
  'amqp://': async () => (await import('@acklast/amqp')).amqpAdapter,
  'nats://': async () => (await import('@acklast/nats')).natsAdapter,
  'file:': async () => (await import('@acklast/file')).fileAdapter,
};
