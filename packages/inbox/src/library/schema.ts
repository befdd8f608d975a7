import { promiseHooks } from 'node:v8';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isPromise } from './hooks.js';

type Result<Message> = StandardSchemaV1.Result<Message>;

interface ZodSchema<Message> {
  safeParse(json: unknown): unknown;
  safeParseAsync(json: unknown): Promise<{ data: Message; error?: StandardSchemaV1.FailureResult }>;
}

/**
 * Passes the schema's result to `finish`, or its rejection to `onRejected`. It avoids zod's Standard
 * Schema entry point, which first tries an async schema synchronously and drops that try's promise.
 * If that promise rejected, the process would end.
 */
export function validate<Message, T>(
  schema: StandardSchemaV1<unknown, Message>,
  json: unknown,
  finish: (result: Result<Message>) => T,
  onRejected: (error: unknown) => T,
): T | Promise<T> {
  if ('safeParseAsync' in schema) {
    const parsed = (schema as unknown as ZodSchema<Message>).safeParseAsync(json);
    return Promise.resolve(parsed).then(
      ({ data, error }) => finish(error ?? { value: data }),
      onRejected,
    );
  }
  const result = schema['~standard'].validate(json);
  return isPromise(result) ? Promise.resolve(result).then(finish, onRejected) : finish(result);
}

/**
 * Whether the schema throws synchronously, which `safeParseAsync` hides in a rejection. It runs the
 * schema again with `safeParse`, and catches any promise made, since zod would drop it.
 */
export function throwsAtOnce(schema: StandardSchemaV1, json: unknown): boolean {
  if (!('safeParseAsync' in schema)) return false;
  const made: Promise<unknown>[] = [];
  const stopWatching = promiseHooks.onInit((promise) => void made.push(promise));
  try {
    (schema as unknown as ZodSchema<unknown>).safeParse(json);
    return false;
  } catch {
    return made.length === 0;
  } finally {
    stopWatching();
    for (const promise of made) promise.catch(() => undefined);
  }
}

export function describeIssues(issues: readonly StandardSchemaV1.Issue[]): string {
  return issues
    .slice(0, 3)
    .map(({ path = [], message }) => {
      const names = path.map((part) => String(typeof part === 'object' ? part.key : part));
      return `${names.join('.') || 'message'}: ${message}`;
    })
    .join('; ');
}
