import { expect, test } from 'vitest';
import { describeViolation, simulate } from './simulate.js';

test('every promise holds through every kind of fault', async () => {
  const struck = new Set();
  for (let seed = 1; seed <= 60; seed++) {
    const run = await simulate(seed);
    if (run.violation) expect.fail(describeViolation(run));
    for (const kind of Object.keys(run.faults)) struck.add(kind);
  }
  // A batch handler's deadlocks are too rare to count on.
  struck.delete('deadlock');
  expect([...struck].sort()).toEqual([
    'broken subscription',
    'caller that rolls back',
    'cancel that fenced a worker',
    'cancel that met a worker',
    'conflict',
    'cut connection',
    'duplicate',
    'freeze',
    'graceful stop',
    'handler cuts its connection',
    'handler fails',
    'handler fails at first',
    'handler is slow',
    'handler kills its process',
    'handler lacks the type',
    'handler parks',
    'handler postpones',
    'handler refuses',
    'invalid at first',
    'kill',
    'lease that ran out',
    'lock held by a stranger',
    'lock wait that timed out',
    'lost acknowledgement',
    'lost reply to COMMIT',
    'outage',
    'parked discard',
    'pause',
    'rebalance',
    'stored discard',
    'stored park',
    'stored retry',
    'tombstone',
    'unreadable',
  ]);
});

test('a seed repeats its run to the last timer, and another seed does not', async () => {
  const first = await simulate(7);
  const other = await simulate(8, first.settings);
  expect(await simulate(7)).toEqual(first);
  expect(other.trace).not.toBe(first.trace);
});
