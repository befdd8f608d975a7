import { AsyncLocalStorage } from 'node:async_hooks';

/**
 * Runs `step` for its first caller, and again only after a failure. It runs outside that caller's
 * async context, in which slonik and our own guards would refuse the pool.
 */
export function untilDone<Args extends unknown[]>(
  step: (...args: Args) => Promise<unknown>,
): (...args: Args) => Promise<unknown> {
  let done: Promise<unknown> | undefined;
  const outside = AsyncLocalStorage.bind(step);
  return (...args) => {
    done ??= outside(...args).catch((error: unknown) => {
      done = undefined;
      throw error;
    });
    return done;
  };
}
