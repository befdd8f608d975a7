import { test } from 'vitest';
import { CLUSTER_TIMEOUT_MS, expectClusterToHold } from '../support.js';

test(
  'a JetStream cluster under load keeps every event, in order, through each kind of fault',
  () => expectClusterToHold('nats', 3),
  CLUSTER_TIMEOUT_MS,
);
