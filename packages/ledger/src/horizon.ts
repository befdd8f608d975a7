// The time before which the journal may have been pruned. It moves before any page goes, so whoever
// reads it after the pages, or in their snapshot, knows whether they were all there.
import { SettingsError } from '@acklast/core';
import { type Session, sql } from '@acklast/postgres';

export const HORIZON = sql`coalesce((SELECT before FROM acklast.horizon), '-infinity')`;

/** In milliseconds since 1970. */
export async function readHorizon(session: Session): Promise<number> {
  const ms = await session.json<number | null>(
    sql`SELECT floor(extract(epoch FROM before) * 1000)::text AS json FROM acklast.horizon`,
  );
  return ms ?? Number.NEGATIVE_INFINITY;
}

export async function requireJournalSince(session: Session, time: number): Promise<void> {
  const horizon = await readHorizon(session);
  if (time >= horizon) return;
  throw new SettingsError(
    `the movements before ${new Date(horizon).toISOString()} have been pruned, so give no earlier time`,
  );
}
