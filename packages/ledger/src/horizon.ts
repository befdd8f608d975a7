// The time before which the journal may have been pruned. It moves before any page goes, so whoever
// reads it after the pages, or in their snapshot, knows whether they were all there.
import { SettingsError } from '@acklast/core';
import {
  type Database,
  inWholeSnapshot,
  type Session,
  type Statement,
  sql,
} from '@acklast/postgres';

export const HORIZON = sql`coalesce((SELECT before FROM acklast.horizon), '-infinity')`;

export async function requireJournalSince(session: Session, time: number): Promise<void> {
  const horizon = await session.json<number | null>(
    sql`SELECT floor(extract(epoch FROM before) * 1000)::text AS json FROM acklast.horizon`,
  );
  if (horizon === null || time >= horizon) return;
  throw new SettingsError(
    `the movements before ${new Date(horizon).toISOString()} have been pruned, so give no earlier time`,
  );
}

/** Reads a query of any size, which needs the whole journal from `since` on, at the pace of `onPage`. */
export function streamJournal<Row>(
  database: Database,
  since: Date | undefined,
  query: Statement,
  size: number,
  onPage: (rows: Row[]) => Promise<void>,
): Promise<void> {
  return inWholeSnapshot(database, async (session) => {
    if (since) await requireJournalSince(session, since.getTime());
    for await (const page of session.pages<Row>(query, size)) await onPage(page);
  });
}
