// Whether a hook or a schema has failed because of its message, or for a reason that will pass.
import { InvalidMessageError } from './invalid.js';

/** What throws with no promise has waited for nothing, so more tries are unlikely to mend it. */
export const TRIES_WITHOUT_PROMISE = 4;

/** zod turns whatever a transform throws into a rejection. `fetch` fails with a TypeError that has a cause. */
export function isAboutTheValue(thrown: unknown): boolean {
  if (thrown instanceof TypeError) return thrown.cause === undefined;
  return [SyntaxError, RangeError, InvalidMessageError].some((type) => thrown instanceof type);
}
