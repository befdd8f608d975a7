import { randomUUID } from 'node:crypto';
import { amongSuspects, type Entry, type RetryPolicy, type Suspicion } from '@acklast/core';
import type { Database } from '../database/port.js';
import { EXPENDABLE, run, withSession } from '../database/session.js';
import { type Statement, sql, texts } from '../database/sql.js';
import { inboxId } from './registry.js';

/**
 * Finds the message that keeps killing the process. No broker counts that reliably, and a dying
 * transaction records nothing, so each batch's IDs are noted in a commit of their own beforehand.
 * Unsettled IDs in another process's note were in hand when it died. They are then run in smaller
 * batches, until a crash has only one suspect.
 */
export class Attempts {
  readonly #database: Database;
  readonly #name: string;
  readonly #policy: RetryPolicy;
  readonly #process = randomUUID();

  constructor(database: Database, name: string, policy: RetryPolicy) {
    this.#database = database;
    this.#name = name;
    this.#policy = policy;
  }

  /** Returns the first so many of `entries`, which are now on record as being handled. */
  async begin<V>(
    entries: readonly Entry<V>[],
    stillOpen: readonly Entry[] = [],
  ): Promise<readonly Entry<V>[]> {
    const suspects = await this.#note([...stillOpen, ...entries]);
    if (suspects.size === 0) return entries;
    const batch = amongSuspects(entries, suspects, this.#policy);
    if (batch.length < entries.length) await this.#note([...stillOpen, ...batch]);
    return batch;
  }

  /** A process that stops by itself has not crashed. */
  async end(): Promise<void> {
    await run(this.#database, sql`DELETE FROM acklast.attempts WHERE process = ${this.#process}`);
  }

  async #note(entries: readonly Entry[]): Promise<Map<string, Suspicion>> {
    const ids = new Set<string>();
    for (const entry of entries) if (entry.kind === 'message') ids.add(entry.id);
    if (ids.size === 0) return new Map();
    const process = this.#process;
    const write = sql`
      INSERT INTO acklast.attempts AS mine
      VALUES (${process}, ${inboxId(this.#name)}, ${texts([...ids])}, now())
      ON CONFLICT (process) DO UPDATE SET event_ids = excluded.event_ids, started_at = now()
      RETURNING ${EXPENDABLE}, (NOT EXISTS (
        SELECT FROM acklast.attempts WHERE inbox = mine.inbox AND process <> mine.process
      ))::text AS json`;
    return withSession(this.#database, async (session) => {
      if (await session.json<boolean>(write)) return new Map();
      return new Map(await session.json<[string, Suspicion][] | null>(suspectsOf(process)));
    });
  }
}

/** The unsettled IDs that this process's note shares with another's. */
function suspectsOf(process: string): Statement {
  // Grouped rather than joined, so that no plan can compare every pair.
  return sql`
    WITH shared AS MATERIALIZED (
      SELECT id, inbox, min(size) AS size, count(*) FILTER (WHERE size = 1) AS crashes FROM (
        SELECT unnest(event_ids) AS id, inbox,
               CASE WHEN process <> ${process} THEN cardinality(event_ids) END AS size
        FROM acklast.attempts WHERE inbox = (SELECT inbox FROM acklast.attempts WHERE process = ${process})
      ) noted GROUP BY id, inbox HAVING count(size) > 0 AND count(size) < count(*)
    )
    SELECT json_agg(json_build_array(id, ARRAY[size, crashes]))::text AS json FROM shared
    WHERE id NOT IN (
      SELECT event_id FROM acklast.find_markers((SELECT min(inbox) FROM shared), ARRAY(SELECT id FROM shared))
      WHERE settled_at IS NOT NULL)`;
}
