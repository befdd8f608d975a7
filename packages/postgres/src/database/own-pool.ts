import pg from 'pg';
import { within } from '../clock.js';
import { sqlState } from './faults.js';
import { type Connection, type Database, databaseOf } from './port.js';

const CONNECT_TIMEOUT_MS = 5000;
const IDLE_TIMEOUT_MS = 60_000;
/** A prepared statement is missing, or is there already: a pooler got past `isDirect`. */
const SHARED_SESSION = /^(26000|42P05)/;

/** Set on the pool, the timeout would cover the wait for a slot too, and a busy host seem down. */
class TimedClient extends pg.Client {
  constructor(config?: pg.PoolConfig) {
    // The pool hides the password from a spread.
    super({ ...config, password: config?.password, connectionTimeoutMillis: CONNECT_TIMEOUT_MS });
  }
}

export interface OwnPool extends Database {
  /** Waits for the connections that are lent. */
  close(): Promise<void>;
}

/**
 * A pool that nobody else resets or configures, so it can prepare statements, which slonik cannot.
 * It sends no start-up parameter that PgBouncer would refuse.
 */
export function ownPool(config: pg.PoolConfig): OwnPool {
  const pool = new pg.Pool({ ...config, Client: TimedClient, idleTimeoutMillis: IDLE_TIMEOUT_MS });
  const database = databaseOf(pool);
  const direct = new WeakMap<pg.PoolClient, boolean>();
  let sessionsAreShared = false;

  async function extend(connection: Connection): Promise<Connection> {
    const client = connection.native as pg.PoolClient;
    if (!direct.has(client)) direct.set(client, await isDirect(connection));
    return { ...connection, canPrepare: direct.get(client) === true && !sessionsAreShared };
  }

  return {
    withConnection: (work) =>
      database
        .withConnection((connection) => extend(connection).then(work))
        .catch((error: unknown) => {
          sessionsAreShared ||= SHARED_SESSION.test(sqlState(error) ?? '');
          throw error;
        }),
    close: () => pool.end(),
  };
}

/** A pooler makes up the process ID that it gives a client, since it has no one backend to name. */
async function isDirect({ query, native }: Connection): Promise<boolean> {
  const { rows } = await within(
    CONNECT_TIMEOUT_MS,
    query<{ pid: number }>('SELECT pg_backend_pid() AS pid'),
    () => new Error('PostgreSQL did not answer a new connection'),
  );
  return 'processID' in native && native.processID === rows[0]?.pid;
}
