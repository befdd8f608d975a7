import { SettingsError } from '@acklast/core';
import { systemClock } from '../clock.js';
import { sqlState } from './faults.js';
import { type Due, planIn, planMigrations, stepsOf } from './migration-plan.js';
import type { Database } from './port.js';
import { DEFAULT_SCHEMA_NAME, type Schema } from './schema.js';
import { mendSequences } from './sequences.js';
import { DURABLE, LONG_TIMEOUT_MS, type Session, transaction, withSession } from './session.js';
import { Statement, sql } from './sql.js';

/** A migration that waits for a lock holds up the workers behind it, so it gives way and tries again. */
const LOCK_TIMEOUT = '500ms';
const PAUSE_MS = 200;
const never = new AbortController().signal;

/**
 * Creates or upgrades the schema, and returns the migrations that it ran. It also mends sequences that
 * are behind. Safe to run twice at once. With nothing to do, it needs no right to create anything.
 */
export async function migrate(
  database: Database,
  schema: Schema,
  { migrate: isAllowed = true }: { readonly migrate?: boolean | undefined } = {},
): Promise<string[]> {
  const ran: string[] = [];
  for (;;) {
    const plan = await (isAllowed ? planMigrations : requireSchema)(database, schema);
    if (stepsOf(plan).length === 0) {
      await mendSequences(
        database,
        plan.map(({ part }) => part),
      );
      return ran;
    }
    const names = await runNext(database, schema).catch((error: unknown) => {
      if (sqlState(error) === '55P03') return [];
      throw error;
    });
    if (names.length === 0) await systemClock.sleep(PAUSE_MS, never);
    ran.push(...names);
  }
}

/** For whoever may not migrate. */
export async function requireSchema(database: Database, schema: Schema): Promise<Due[]> {
  const plan = await planMigrations(database, schema);
  const [due] = stepsOf(plan);
  if (!due) return plan;
  throw new SettingsError(
    `the ${database.schemaName ?? DEFAULT_SCHEMA_NAME} schema is missing or old, and lacks ${due.migration.name}; ` +
      'run `acklast migrate`, or the SQL of `acklast migrate --print`',
  );
}

/** Runs the next online migration, or else all up to it. None while another process is migrating. */
function runNext(database: Database, schema: Schema): Promise<string[]> {
  const long = { timeoutMs: LONG_TIMEOUT_MS };
  return transaction(database, long, async (session) => {
    // Not waited for: an index that is being built would in turn wait for this statement.
    const isOurs = await session.json<boolean>(sql`
      SELECT pg_try_advisory_xact_lock(hashtext('acklast.migrate'))::text AS json, ${DURABLE},
             set_config('lock_timeout', ${LOCK_TIMEOUT}, true),
             set_config('idle_in_transaction_session_timeout', '0', true)`);
    const names: string[] = [];
    const plan = isOurs ? await planIn(session, schema) : [];
    // An online migration needs a second connection, which a pool of one would never lend.
    for (const { migration, isOnline, statements } of stepsOf(plan, database.poolSize !== 1)) {
      if (isOnline && names.length > 0) break;
      names.push(migration.name);
      if (isOnline) {
        // On a second connection, while this one only holds the lock.
        await withSession(database, (other) => runEach(other, statements), LONG_TIMEOUT_MS);
        break;
      }
      // A DO block makes one statement of the script, which is all that slonik will send.
      await runEach(session, [`DO $migration$ BEGIN\n${statements.join('')}\nEND $migration$`]);
    }
    return names;
  });
}

async function runEach(session: Session, statements: readonly string[]): Promise<void> {
  for (const text of statements) await session.run(new Statement([text], []));
}
