import { readdir, readFile } from 'node:fs/promises';
import { SettingsError } from '@acklast/core';
import { startFault } from './faults.js';
import type { Database } from './port.js';
import { mendSequences } from './sequences.js';
import { DURABLE, LONG_TIMEOUT_MS, type Session, transaction, withSession } from './session.js';
import { Statement, sql } from './sql.js';

const FOLDER = new URL('../../migrations/', import.meta.url);
const OLDEST_VERSION = 14;

/**
 * Creates or upgrades the `acklast` schema, and returns the migrations that it ran. It also mends
 * sequences that are behind. Safe to run twice at once. With nothing to do, it needs no right to
 * create anything.
 */
export async function migrate(database: Database): Promise<string[]> {
  const ran = (await pendingMigrations(database)).length > 0 ? await runPending(database) : [];
  await mendSequences(database);
  return ran;
}

function runPending(database: Database): Promise<string[]> {
  return transaction(database, { timeoutMs: LONG_TIMEOUT_MS }, async (session) => {
    await session.run(sql`SELECT ${DURABLE}, pg_advisory_xact_lock(hashtext('acklast.migrate'))`);
    const due = await pendingIn(session);
    for (const name of due) {
      const script = await readFile(new URL(name, FOLDER), 'utf8');
      // A DO block makes one statement of the file, which is all that slonik will send.
      await session.run(new Statement([`DO $migration$ BEGIN\n${script}\nEND $migration$`], []));
      await session.run(sql`INSERT INTO acklast.migrations (name) VALUES (${name})`);
    }
    return due;
  });
}

/** Read-only. Rejects with a SettingsError if the login, the server or the schema will not do. */
export function pendingMigrations(database: Database): Promise<string[]> {
  return withSession(database, pendingIn).catch((error) => Promise.reject(startFault(error)));
}

async function pendingIn(session: Session): Promise<string[]> {
  const shipped = (await readdir(FOLDER)).filter((name) => name.endsWith('.sql')).sort();
  const [server] = await session.rows<{
    version: number;
    encoding: string;
    installed: boolean;
  }>(sql`
    SELECT current_setting('server_version_num')::int / 10000 AS version,
           current_setting('server_encoding') AS encoding,
           EXISTS (SELECT FROM pg_tables WHERE schemaname = 'acklast' AND tablename = 'migrations')
             AS installed`);
  if (server && server.version < OLDEST_VERSION) {
    throw new SettingsError(
      `the server is PostgreSQL ${server.version}; use ${OLDEST_VERSION} or later`,
    );
  }
  if (server?.encoding !== 'UTF8' && server?.encoding !== 'SQL_ASCII') {
    throw new SettingsError(`the database's encoding is ${server?.encoding}; use a UTF8 database`);
  }
  if (!server.installed) return shipped;
  const ran = await session.rows<{ name: string }>(sql`SELECT name FROM acklast.migrations`);
  const unknown = ran.find(({ name }) => !shipped.includes(name));
  if (unknown) {
    throw new SettingsError(
      `the database has the newer migration ${unknown.name}; upgrade acklast`,
    );
  }
  return shipped.filter((name) => !ran.some((row) => row.name === name));
}
