/** A setting that trying again cannot mend. The message is one line that says what to change. */
export class SettingsError extends Error {
  override readonly name = 'SettingsError';
}

/** One line for any thrown value. Node reports a failed connect as an AggregateError with no text. */
export function describeError(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return describeError(error.errors[0]);
  const text = error instanceof Error ? error.message || error.name : String(error);
  return text.replace(/\s*\n\s*/g, ' ');
}
