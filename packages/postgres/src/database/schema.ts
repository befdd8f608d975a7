import { SettingsError } from '@acklast/core';
export interface Migration {
  /** `part/number-subject`. */
  readonly name: string;
  /** The name under which an earlier release ran it. */
  readonly formerly?: string;
  /** Whether code that does not know it may start once it has run, as in a rolling deploy or a rollback. */
  readonly olderCodeRuns: boolean;
  /**
   * A script, which runs in a transaction and must be quick. Work on a large table is a list instead:
   * statements that each commit by themselves, take no lock that a worker needs, and can be repeated.
   */
  readonly sql: string | readonly string[];
}

/** The tables that one package owns. */
export interface SchemaPart {
  readonly name: string;
  readonly migrations: readonly Migration[];
  /** For each sequence, a query for the highest of its numbers that a table holds. */
  readonly sequences: Readonly<Record<string, string>>;
  /** For each table that grows with events, the column by which Citus spreads it. */
  readonly spreadBy: Readonly<Record<string, string>>;
  /** It is kept up to date where it exists, and never created. */
  readonly isOptional?: boolean;
}

export type Schema = readonly SchemaPart[];

export const DEFAULT_SCHEMA_NAME = 'acklast';

/** The name goes into SQL text, so it may hold no quote. */
export function checkSchemaName(name: unknown = DEFAULT_SCHEMA_NAME): string {
  if (typeof name === 'string' && /^(?!pg_)[\w-]{1,63}$/.test(name)) return name;
  throw new SettingsError(
    "a schema's name has 1 to 63 letters, digits, _ or -, and does not begin with pg_",
  );
}

/** All our SQL is written for the default schema, and has that word in no other sense. */
export function inSchema(text: string, name = DEFAULT_SCHEMA_NAME): string {
  return name === DEFAULT_SCHEMA_NAME ? text : text.replace(/\backlast\b/g, `"${name}"`);
}
