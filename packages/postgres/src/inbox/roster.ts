import type { RosterStore } from '@acklast/core';
import type { Database } from '../database/port.js';
import { DURABLE, EXPENDABLE, rows, run } from '../database/session.js';
import { interval, type Statement, sql } from '../database/sql.js';

function digestOf(name: string): Statement {
  return sql`sha256(${Buffer.from(name)}::bytea)`;
}

/** Single statements, which work through a pooler. A lease that a crash undoes is taken again. */
export function rosterStore(database: Database, inbox: string): RosterStore {
  return {
    inbox,
    async lease(name, holder, ms) {
      const taken = await run(
        database,
        sql`INSERT INTO acklast.leases AS old
            SELECT ${digestOf(name)}, ${name}, ${holder}, now() + ${interval(ms)}
            WHERE ${EXPENDABLE} IS NOT NULL
            ON CONFLICT (digest) DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at
              WHERE old.holder = excluded.holder OR old.expires_at < now()`,
      );
      return taken > 0;
    },
    async release(name, holder) {
      await run(
        database,
        sql`DELETE FROM acklast.leases WHERE digest = ${digestOf(name)} AND holder = ${holder}
            RETURNING ${EXPENDABLE}`,
      );
    },
    async recall(name) {
      const [found] = await rows<{ note: string }>(
        database,
        sql`SELECT note FROM acklast.notes WHERE digest = ${digestOf(name)}`,
      );
      return found?.note;
    },
    async remember(name, note) {
      // The lock's timeout keeps sessions from piling up behind one that waits for a standby.
      await run(
        database,
        sql`INSERT INTO acklast.notes SELECT ${digestOf(name)}, ${name}, ${note}
            WHERE set_config('lock_timeout', '5s', true) IS NOT NULL
            ON CONFLICT (digest) DO UPDATE SET note = excluded.note RETURNING ${DURABLE}`,
      );
    },
  };
}
