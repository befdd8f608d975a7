import { test } from 'vitest';
import { CLUSTER_TIMEOUT_MS, expectClusterToHold } from '../support.js';

test(
  'a RabbitMQ cluster under load keeps every event, in order, through each kind of fault',
  () => expectClusterToHold('amqp', 2),
  CLUSTER_TIMEOUT_MS,
);
