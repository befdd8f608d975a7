// The transactions that `outbox.publish` can join. Each is known by its shape, so no ORM is imported.
import { SettingsError } from '@acklast/core';
import { type AnyClient, joinedDatabase, type Query } from '@acklast/postgres';
import pg from 'pg';

type Rows = Awaited<ReturnType<Query>>;

interface PrismaTransaction {
  $queryRawUnsafe(text: string, ...values: string[]): PromiseLike<unknown>;
}

interface KnexTransaction {
  readonly isTransaction?: boolean | undefined;
  raw(text: string, values: string[]): PromiseLike<unknown>;
  transaction: unknown;
}

interface KyselyTransaction {
  readonly isTransaction: boolean;
  executeQuery(query: never): Promise<{ readonly rows: unknown }>;
}

interface DrizzleTransaction {
  execute(text: string): PromiseLike<unknown>;
  rollback: unknown;
}

interface TypeormRunner {
  readonly isTransactionActive: boolean;
  query(text: string, values: string[]): Promise<unknown>;
}

interface TypeormManager {
  readonly queryRunner?: TypeormRunner | undefined;
  getRepository: unknown;
}

/** A caller's transaction: a pg client after BEGIN, or what slonik or an ORM gives to its callback. */
export type OutboxClient =
  | AnyClient
  | PrismaTransaction
  | KnexTransaction
  | KyselyTransaction
  | DrizzleTransaction
  | TypeormRunner
  | TypeormManager;

const PLACEHOLDER = /\$(\d+)/g;

/** Refuses what is plainly in no transaction, since its message would commit alone. */
export function queryOf(client: OutboxClient): Query {
  const query = Object(client) === client && inTransaction(client);
  if (query) return query;
  throw new SettingsError(
    'publish: the first argument is not in a transaction; give it a client after BEGIN, ' +
      "or what an ORM's transaction gives to its callback, and not a pool",
  );
}

function inTransaction(client: OutboxClient): Query | undefined {
  if ('$queryRawUnsafe' in client) return ofPrisma(client);
  if ('executeQuery' in client) return ofKysely(client);
  if ('raw' in client) return ofKnex(client);
  if ('execute' in client) return ofDrizzle(client);
  if ('isTransactionActive' in client) return ofTypeorm(client);
  if ('getRepository' in client) return client.queryRunner && ofTypeorm(client.queryRunner);
  return ofDriver(client);
}

function ofPrisma(client: PrismaTransaction): Query | undefined {
  if (Reflect.get(client, '$connect')) return undefined;
  return async (text, values) => (await client.$queryRawUnsafe(text, ...values)) as Rows;
}

function ofKysely(client: KyselyTransaction): Query | undefined {
  if (!client.isTransaction) return undefined;
  return async (sql, parameters) => {
    const query = { kind: 'RawNode', sqlFragments: [sql], parameters: [] };
    const compiled = { sql, parameters, query, queryId: { queryId: 'acklast' } };
    return (await client.executeQuery(compiled as never)).rows as Rows;
  };
}

function ofKnex(client: KnexTransaction): Query | undefined {
  if (!client.isTransaction) return undefined;
  return async (text, values) => {
    const inOrder = [...text.matchAll(PLACEHOLDER)].map(([, n]) => values[Number(n) - 1] as string);
    return rowsOf(await client.raw(text.replace(PLACEHOLDER, '?'), inOrder));
  };
}

/** Drizzle takes parameters only through its own `sql` tag, so the values go as literals. */
function ofDrizzle(client: DrizzleTransaction): Query | undefined {
  if (!client.rollback) return undefined;
  return async (text, values) => {
    const literal = (_: string, n: string): string =>
      pg.escapeLiteral(values[Number(n) - 1] as string);
    return rowsOf(await client.execute(text.replace(PLACEHOLDER, literal)));
  };
}

function ofTypeorm(runner: TypeormRunner): Query | undefined {
  if (!runner.isTransactionActive) return undefined;
  return async (text, values) => (await runner.query(text, [...values])) as Rows;
}

function ofDriver(client: AnyClient): Query | undefined {
  const isPool = 'totalCount' in client || 'configuration' in client;
  const isIdle = (client as { getTransactionStatus?(): unknown }).getTransactionStatus?.() === 'I';
  if (typeof client.query !== 'function' || isPool || isIdle) return undefined;
  // Queued at once, so that a ROLLBACK that is sent after the call cannot get ahead of it.
  if (!('maybeOne' in client))
    return async (text, values) => rowsOf(await client.query(text, [...values]));
  return (text, values) =>
    joinedDatabase(client, '').withConnection(async ({ query }) =>
      rowsOf(await query(text, values)),
    );
}

function rowsOf(result: unknown): Rows {
  return (result as { readonly rows: Rows }).rows;
}
