import pg from 'pg';
import type { Sendable } from './savepoint.js';

type Config = string | (pg.QueryConfig & { readonly query_timeout?: number });
type Callback = (error: Error | null, result: pg.QueryResult) => void;

/** What a pg client calls on a query. pg-cursor and its like rest on the same methods. */
declare class Submittable {
  constructor(config: Config, values: readonly unknown[] | undefined);
  callback: Callback;
  submit(connection: pg.Connection): Error | null;
  handleCommandComplete(message: unknown, connection: pg.Connection): void;
}

/** A query with a command in front of it in the same packet. It fails if the command does. */
class PrefixedQuery extends (pg.Query as unknown as typeof Submittable) {
  prefix: string | undefined;

  override submit(connection: pg.Connection): Error | null {
    connection.stream.cork();
    try {
      connection.parse({ name: '', text: this.prefix ?? '', types: [] }, true);
      connection.bind({}, true);
      connection.execute({}, true);
      return super.submit(connection);
    } finally {
      connection.stream.uncork();
    }
  }

  override handleCommandComplete(message: unknown, connection: pg.Connection): void {
    if (this.prefix === undefined) super.handleCommandComplete(message, connection);
    this.prefix = undefined;
  }
}

/** A handler's statement on a pg client. Most can carry their savepoint, and save a round trip. */
export function pgStatement(
  client: pg.PoolClient,
  config: Config,
  values: readonly unknown[] | undefined,
): Sendable<pg.QueryResult> {
  const options = typeof config === 'string' ? { text: config } : config;
  const bound = values ?? options?.values;
  // Without values pg uses another protocol, and a named statement would take the prefix's reply.
  const canCarry =
    Array.isArray(bound) &&
    bound.length > 0 &&
    !options?.name &&
    !options?.query_timeout &&
    'connection' in client;

  function sendAfter(command: string): Promise<pg.QueryResult> {
    return new Promise((resolve, reject) => {
      const query = new PrefixedQuery(config, values);
      query.prefix = command;
      query.callback = (error, result) => (error ? reject(error) : resolve(result));
      client.query(query);
    });
  }

  return {
    text: options?.text,
    send: () => client.query(config, values as unknown[]),
    sendAfter: canCarry ? sendAfter : undefined,
  };
}
