// Sends commands of our own in the same packet as a query, which saves a round trip for each.
import pg from 'pg';
import { noteFailure, reuses } from './prepared.js';

/** SQL whose result is not wanted. Its values are text or bytes. */
export interface Command {
  readonly text: string;
  readonly values?: readonly unknown[];
  /** The name to prepare it under, from `nameOf`. */
  readonly name?: string | undefined;
}

const commandErrors = new WeakSet<object>();

/** Whether it was a command that failed, so that the query behind it never ran. */
export function isOfCommand(error: unknown): boolean {
  return commandErrors.has(error as object);
}

/** Sends commands one at a time, where they cannot share a packet. */
export async function sendEach(
  commands: readonly Command[],
  send: (command: Command) => Promise<unknown>,
): Promise<void> {
  try {
    for (const command of commands) await send(command);
  } catch (error) {
    commandErrors.add(Object(error));
    throw error;
  }
}

type Options = pg.QueryConfig & { query_timeout?: number | undefined };

/** What a pg client calls on a query. Packages such as pg-cursor rely on the same methods. */
declare class Submittable {
  constructor(config: string | Options, values: readonly unknown[] | undefined);
  readonly text: string;
  name: string | undefined;
  query_timeout: number | undefined;
  queryMode: 'extended' | undefined;
  callback: (error: Error | null, result: pg.QueryResult) => void;
  submit(connection: pg.Connection): Error | null;
  hasBeenParsed(): boolean;
  handleDataRow(message: unknown): void;
  handleCommandComplete(message: unknown, connection: pg.Connection): void;
}

/** A query with commands in front of it. It fails if one of them does. */
class PrefixedQuery extends (pg.Query as unknown as typeof Submittable) {
  client!: pg.ClientBase;
  commands: readonly Command[] = [];
  /** Whether the server had the query's own statement prepared already. */
  isReused = false;
  #completed = 0;

  get isInCommands(): boolean {
    return this.#completed < this.commands.length;
  }

  override submit(connection: pg.Connection): Error | null {
    connection.stream.cork();
    try {
      for (const command of this.commands) {
        this.#parse(connection, command);
        connection.bind({ statement: command.name, values: command.values as string[] }, true);
        connection.execute({}, true);
      }
      this.isReused = this.name !== undefined && !this.#parse(connection, this);
      return super.submit(connection);
    } finally {
      connection.stream.uncork();
    }
  }

  /** False if the server has the statement prepared, so that nothing was sent. */
  #parse(connection: pg.Connection, { name = '', text }: Command): boolean {
    if (name && reuses(this.client, name)) return false;
    if (name) connection.close({ type: 'S', name }, true);
    connection.parse({ name, text, types: [] }, true);
    return true;
  }

  /** `submit` does the preparing, since pg would mistake a command's reply for the query's. */
  override hasBeenParsed(): boolean {
    return this.name !== undefined;
  }

  override handleDataRow(message: unknown): void {
    if (!this.isInCommands) super.handleDataRow(message);
  }

  override handleCommandComplete(message: unknown, connection: pg.Connection): void {
    if (this.#completed++ >= this.commands.length) super.handleCommandComplete(message, connection);
  }
}

export interface Sending {
  /** Commands to run first, in the same round trip if the driver can. */
  readonly before?: readonly Command[] | undefined;
  /** The name to prepare the statement under, from `nameOf`. */
  readonly name?: string | undefined;
}

/** Runs `before`, and then the query as `client.query` would. */
export function pgQuery<Row extends pg.QueryResultRow>(
  client: pg.ClientBase,
  config: string | Options,
  values: readonly unknown[] | undefined,
  { before = [], name }: Sending,
): Promise<pg.QueryResult<Row>> {
  if (before.length === 0 && !name) return client.query(config, values as unknown[]);
  const options = typeof config === 'string' ? { text: config } : config;
  const bound = values ?? options.values ?? [];
  // A text with no values may have several statements, which need the simple query protocol.
  const isOneStatement = Array.isArray(bound) && (bound.length > 0 || !options.text.includes(';'));
  if (!isOneStatement || !('connection' in client) || (options.name && !name))
    return oneByOne(client, options, values, before);
  return new Promise((resolve, reject) => {
    const query = new PrefixedQuery(config, values);
    query.queryMode = 'extended';
    query.commands = before;
    query.name = name;
    query.client = client;
    query.query_timeout = options.query_timeout;
    query.callback = (error, result) => {
      if (!error) return resolve(result);
      noteFailure(client, error, query.isReused);
      if (query.isInCommands) commandErrors.add(error);
      reject(error);
    };
    client.query(query);
  });
}

async function oneByOne(
  client: pg.ClientBase,
  options: Options,
  values: readonly unknown[] | undefined,
  before: readonly Command[],
): Promise<pg.QueryResult> {
  await sendEach(before, (command) => client.query(command.text, command.values as unknown[]));
  return client.query(options, values as unknown[]);
}
