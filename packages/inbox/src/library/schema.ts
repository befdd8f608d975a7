import type { StandardSchemaV1 } from '@standard-schema/spec';

type Result<Message> = StandardSchemaV1.Result<Message>;

interface ZodSchema<Message> {
  safeParseAsync(json: unknown): Promise<{ data: Message; error?: StandardSchemaV1.FailureResult }>;
}

/**
 * zod's standard entry point tries an async schema synchronously first, and drops that try's promise.
 * If the promise rejects, the process ends.
 */
export function validate<Message>(
  schema: StandardSchemaV1<unknown, Message>,
  json: unknown,
): Result<Message> | Promise<Result<Message>> {
  if (!('safeParseAsync' in schema)) return schema['~standard'].validate(json);
  return (schema as ZodSchema<Message>)
    .safeParseAsync(json)
    .then(({ data, error }) => error ?? { value: data });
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
