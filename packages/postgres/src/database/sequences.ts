import { SettingsError } from '@acklast/core';
import type { Database } from './port.js';
import { DURABLE, rows, transaction } from './session.js';
import { sql } from './sql.js';

interface Lag {
  readonly sequence: string;
  /** The highest of its numbers that a table holds. */
  readonly used: number;
  readonly mayMend: boolean;
}

// Rows are read as of the statement's start and sequences later, so a busy one never seems behind.
const LAGS = sql`
  SELECT sequence, used, has_sequence_privilege(sequence, 'UPDATE') AS "mayMend" FROM (
    SELECT 'acklast.batches' AS sequence, last_value + is_called::int AS next,
           (SELECT max(id) / 1024 FROM acklast.journal) AS used
    FROM acklast.batches
    UNION ALL
    SELECT 'acklast.inboxes_id_seq', last_value + is_called::int, (SELECT max(id) FROM acklast.inboxes)
    FROM acklast.inboxes_id_seq
    UNION ALL
    SELECT 'acklast.pending_position_seq', last_value + is_called::int,
           (SELECT max(position) FROM acklast.pending)
    FROM acklast.pending_position_seq
    UNION ALL
    SELECT 'acklast.rejections_id_seq', last_value + is_called::int,
           (SELECT max(id) FROM acklast.rejections)
    FROM acklast.rejections_id_seq
    UNION ALL
    SELECT 'acklast.outbox_id_seq', last_value + is_called::int,
           (SELECT max((SELECT max(id) FROM acklast.outbox WHERE inbox = i.id)) FROM acklast.inboxes i)
    FROM acklast.outbox_id_seq
  ) sequences WHERE next <= used`;

/**
 * Moves each sequence past the numbers that its table holds. Logical replication copies rows but
 * not sequences, and a number that is drawn again would collide, or put a message ahead of its turn.
 */
export async function mendSequences(database: Database): Promise<void> {
  if ((await rows<Lag>(database, LAGS)).length === 0) return;
  await transaction(database, {}, async (session) => {
    // Read again under a lock, or one process could set back what another has begun to draw from.
    await session.run(sql`SELECT ${DURABLE}, pg_advisory_xact_lock(hashtext('acklast.sequences'))`);
    const lags = await session.rows<Lag>(LAGS);
    if (lags.some((lag) => !lag.mayMend)) {
      const calls = lags.map(({ sequence, used }) => `setval('${sequence}', ${used})`);
      throw new SettingsError(
        'sequences are behind their tables, as after a move by logical replication; ' +
          `run \`acklast migrate\` as their owner, or: SELECT ${calls.join(', ')};`,
      );
    }
    for (const { sequence, used } of lags) {
      await session.run(sql`SELECT setval(${sequence}::regclass, ${used}::int8)`);
    }
  });
}
