import { DURABLE } from './session.js';
import { Statement, sql, verbatim } from './sql.js';

/** A write that another transaction could wait for, or that must change a known number of rows. */
export interface OrderedWrite {
  readonly table: string;
  readonly rows: number;
  /** Builds the SQL, which has no RETURNING and must touch no row unless `isDue` is true. */
  statement(isDue: Statement): Statement;
  /** Whether the statement is instead a query for the number of rows that it has written. */
  readonly isCall?: boolean;
}

/** A write by a function that returns its number of rows. */
export function called(table: string, rows: number, call: Statement): OrderedWrite {
  return {
    table,
    rows,
    isCall: true,
    statement: (isDue) => sql`SELECT ${call} AS n WHERE ${isDue}`,
  };
}

/** A plain Statement may write only rows that no other transaction can want. */
export type Write = OrderedWrite | Statement;

/**
 * One statement that makes writes to different rows, and fails if an ordered one changes the wrong
 * number. PostgreSQL may run the parts of a statement in any order, so each ordered write needs the
 * row count of the one before it.
 */
export function together(writes: readonly Write[]): Statement {
  const ordered = writes.filter((write): write is OrderedWrite => !(write instanceof Statement));
  const countOf = (index: number): Statement =>
    verbatim(`(SELECT ${ordered[index]?.isCall ? 'n' : 'count(*)'} FROM w${index})`);
  const parts = [
    ...ordered.map((write, index) => {
      const isDue = index === 0 ? sql`true` : sql`${countOf(index - 1)} > 0`;
      return write.isCall ? write.statement(isDue) : sql`${write.statement(isDue)} RETURNING 1`;
    }),
    ...writes.filter((write) => write instanceof Statement),
  ];
  const openings = parts.map((_, index) => `${index === 0 ? 'WITH' : '),'} w${index} AS (`);
  // DURABLE is repeated in case a handler has changed those settings.
  return ordered.reduce(
    (query, { table, rows }, index) =>
      sql`${query}, acklast.expect_rows(${table}, ${rows}, ${countOf(index)})::text`,
    sql`${new Statement([...openings, ')'], parts)} SELECT ${DURABLE}`,
  );
}
