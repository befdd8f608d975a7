import type { Pool, PoolClient } from 'pg';
import { type DatabasePool, type DatabasePoolConnection, sql } from 'slonik';

export interface QueryResult<Row> {
  readonly command: string;
  readonly rowCount: number | null;
  readonly rows: readonly Row[];
}

export interface Connection {
  /** One statement with `$1` placeholders. A Buffer is sent in binary. */
  query<Row>(text: string, values?: readonly unknown[]): Promise<QueryResult<Row>>;
  readonly native: PoolClient | DatabasePoolConnection;
}

/** The one port that all SQL goes through. */
export interface Database {
  /** Lends a connection, and destroys it if `work` rejects. */
  withConnection<T>(work: (connection: Connection) => Promise<T>): Promise<T>;
}

export type AnyPool = Pool | DatabasePool;

export function databaseOf(pool: AnyPool): Database {
  return 'maybeOne' in pool ? ofSlonik(pool) : ofPg(pool);
}

function ignore(): void {}

function ofPg(pool: Pool): Database {
  // pg ends the process on an error event that nobody hears. The next query fails anyway.
  if (pool.listenerCount('error') === 0) pool.on('error', ignore);
  return {
    async withConnection(work) {
      const client = await pool.connect();
      client.on('error', ignore);
      const query = (text: string, values?: readonly unknown[]): Promise<QueryResult<never>> =>
        client.query<never>(text, values as unknown[]);
      try {
        const result = await work({ query, native: client });
        client.off('error', ignore).release();
        return result;
      } catch (error) {
        client.release(true);
        throw error;
      }
    },
  };
}

const SLONIK_QUERY = sql.unsafe`SELECT`;

function ofSlonik(pool: DatabasePool): Database {
  function adapt(native: DatabasePoolConnection): Connection {
    return {
      native,
      // The text is already parameterised, which is all that slonik's tag would do to it.
      query: (text, values = []) =>
        native.query(Object.freeze({ ...SLONIK_QUERY, sql: text, values: values as never[] })),
    };
  }
  return {
    // slonik waits for a failed connection to close, which a silent one never does, and may then
    // throw another error in place of the first. So a failure is passed on at once.
    withConnection: (work) =>
      new Promise((resolve, reject) => {
        const routine = (native: DatabasePoolConnection): ReturnType<typeof work> => {
          const result = work(adapt(native));
          result.catch(reject);
          return result;
        };
        pool.connect(routine).then(resolve, reject);
      }),
  };
}
