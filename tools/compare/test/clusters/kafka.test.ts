import { test } from 'vitest';
import { CLUSTER_TIMEOUT_MS, expectClusterToHold } from '../support.js';

test(
  'a Kafka cluster under load keeps every event, in order, through each kind of fault',
  () => expectClusterToHold('kafka', 1),
  CLUSTER_TIMEOUT_MS,
);
