import { randomUUID } from 'node:crypto';
import { afterCrashes, type Entry, type RetryPolicy } from '@acklast/core';
import type { Database } from '../database/port.js';
import { EXPENDABLE, run, withSession } from '../database/session.js';
import { sql, texts } from '../database/sql.js';
import { inboxId } from '../inbox/registry.js';

/**
 * Finds the message that keeps killing the process. No broker counts that reliably, and a dying
 * transaction records nothing, so each batch's IDs are noted in a commit of their own beforehand.
 * Unsettled IDs in another process's note were in hand when it died. They are then run one at a
 * time, so that a further crash has only one suspect.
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
  async begin<V>(entries: readonly Entry<V>[]): Promise<readonly Entry<V>[]> {
    const suspects = await this.#note(entries);
    if (suspects.size === 0) return entries;
    const first = entries.findIndex((entry) => entry.kind === 'message' && suspects.has(entry.id));
    const batch = entries.slice(0, Math.max(first, 1));
    const [alone] = batch;
    if (first === 0 && alone?.kind === 'message') {
      alone.failure ??= afterCrashes(suspects.get(alone.id) ?? 0, this.#policy);
    }
    if (batch.length < entries.length) await this.#note(batch);
    return batch;
  }

  /** A process that stops by itself has not crashed. */
  async end(): Promise<void> {
    await run(this.#database, sql`DELETE FROM acklast.attempts WHERE process = ${this.#process}`);
  }

  /** For each suspect, how many processes died with it alone in hand. */
  async #note(entries: readonly Entry[]): Promise<Map<string, number>> {
    const ids = new Set<string>();
    for (const entry of entries) if (entry.kind === 'message') ids.add(entry.id);
    if (ids.size === 0) return new Map();
    const suspects = await withSession(this.#database, (session) =>
      session.json<[string, number][] | null>(sql`
        WITH mine AS (
          INSERT INTO acklast.attempts VALUES (${this.#process}, ${inboxId(this.#name)}, ${texts([...ids])}, now())
          ON CONFLICT (process) DO UPDATE SET event_ids = excluded.event_ids, started_at = now()
          RETURNING process, inbox, event_ids
        ), shared AS MATERIALIZED (
          SELECT unnest(event_ids) AS id, inbox FROM mine
          WHERE EXISTS (SELECT FROM acklast.attempts a WHERE a.inbox = mine.inbox AND a.process <> mine.process)
          INTERSECT
          SELECT unnest(event_ids), inbox FROM acklast.attempts WHERE process <> ${this.#process}
        )
        SELECT ${EXPENDABLE}, json_agg(json_build_array(id, (
          SELECT count(*) FROM acklast.attempts a
          WHERE a.inbox = shared.inbox AND process <> ${this.#process} AND event_ids = ARRAY[id]
        )))::text AS json
        FROM shared
        WHERE (SELECT true FROM acklast.markers m WHERE (m.event_id, m.inbox) = (id, shared.inbox)) IS NULL`),
    );
    return new Map(suspects);
  }
}
