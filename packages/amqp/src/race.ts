/**
 * Starts each try when the one before has failed or had its head start, and resolves with the first
 * result. Later results go to `discard`. Rejects with an AggregateError if every try fails.
 */
export function firstToSucceed<T>(
  tries: readonly (() => Promise<T>)[],
  headStartMs: number,
  discard: (late: T) => unknown,
): Promise<T> {
  return new Promise((resolve, reject) => {
    const waiting = [...tries];
    const failures: unknown[] = [];
    let timer: NodeJS.Timeout | undefined;
    let isOver = false;

    function succeed(result: T): void {
      clearTimeout(timer);
      if (isOver) discard(result);
      else resolve(result);
      isOver = true;
    }

    function fail(error: unknown): void {
      if (failures.push(error) === tries.length) reject(new AggregateError(failures));
      startNext();
    }

    function startNext(): void {
      clearTimeout(timer);
      const next = isOver ? undefined : waiting.shift();
      if (!next) return;
      timer = setTimeout(startNext, headStartMs);
      next().then(succeed, fail);
    }

    startNext();
  });
}
