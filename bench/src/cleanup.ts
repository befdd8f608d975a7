import { describeError } from '@acklast/core';
import { progress } from './options.js';

/** Registers a step that undoes a set-up. */
export type Defer = (undo: () => unknown) => void;

const interruption = new AbortController();

/** Long waits throw once this aborts, so that what they set up is removed. */
export const interrupted: AbortSignal = interruption.signal;

export function interrupt(): void {
  interruption.abort(new Error('interrupted'));
}

/** Runs the work, and then what it deferred, last first. */
export async function withCleanup<T>(work: (defer: Defer) => Promise<T>): Promise<T> {
  const steps: (() => unknown)[] = [];
  try {
    return await work((undo) => steps.unshift(undo));
  } finally {
    for (const undo of steps) {
      try {
        await undo();
      } catch (error) {
        progress(`Could not clean up: ${describeError(error)}`);
      }
    }
  }
}
