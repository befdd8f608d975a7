import { conformanceCases, type Harness } from '@acklast/conformance';
import { test } from 'vitest';

/** The kit sets its own deadlines, so the runner's are turned off. */
export function register(harness: Harness) {
  for (const { name, exclusive, run } of conformanceCases(harness)) {
    test(name, { concurrent: !exclusive, timeout: 0 }, run);
  }
}
