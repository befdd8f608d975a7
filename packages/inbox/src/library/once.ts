/** Runs `step` for its first caller, and again only after a failure. */
export function untilDone<Args extends unknown[]>(
  step: (...args: Args) => Promise<unknown>,
): (...args: Args) => Promise<unknown> {
  let done: Promise<unknown> | undefined;
  return (...args) => {
    done ??= step(...args).catch((error: unknown) => {
      done = undefined;
      throw error;
    });
    return done;
  };
}
