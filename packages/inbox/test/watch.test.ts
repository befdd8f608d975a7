import { expect, onTestFinished, test, vi } from 'vitest';
import { Watch } from '../src/handler/watch.js';

test('each call of a transaction gets the whole timeout, also after one has timed out', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const timedOut = [];
  const watch = new Watch(100, undefined);
  for (const [name, ms] of Object.entries({ a: 99, b: 99, c: 100, d: 99, e: 100 })) {
    watch.start({ timeOut: () => timedOut.push(name) });
    vi.advanceTimersByTime(ms);
  }
  expect(timedOut).toEqual(['c', 'e']);
});
