import { SettingsError, type TraceContext } from '@acklast/core';
import type { AnyPool } from '@acklast/postgres';
import type { PoolClient, QueryConfig } from 'pg';
import {
  type ClientOf,
  type HandlerTransaction,
  SLONIK_QUERIES,
} from '../library/handler-types.js';
import type { Jobs } from '../library/jobs.js';
import { joinedPools } from './join.js';
import { currentScope } from './lifetime.js';
import type { Sender } from './nested.js';
import { pgSendable, sendable } from './savepoint.js';
import type { Scope } from './scope.js';

type Method = (...args: unknown[]) => Promise<unknown>;

/** What both kinds of handler get as `tx`. Its functions are bound, so it can be destructured. */
export class GuardedTransaction implements HandlerTransaction<AnyPool> {
  readonly query: HandlerTransaction['query'];
  readonly publish: HandlerTransaction['publish'];
  readonly enqueue: HandlerTransaction['enqueue'];
  readonly cancel: HandlerTransaction['cancel'];
  readonly #scope: Scope;
  #client: ClientOf<AnyPool> | undefined;

  constructor(scope: Scope, jobs: Jobs, trace: TraceContext | undefined) {
    const { connection } = scope.tx.session;
    this.#scope = scope;
    this.query = (text, values) => scope.statement(sendable(connection, text, values));
    this.publish = (value, options) => scope.publish(value, options ?? {}, trace);
    this.enqueue = (message, options) =>
      scope.jobs.run((writer) => jobs.enqueue(writer, message, options, trace));
    this.cancel = (id) => scope.jobs.run((writer) => jobs.cancel(writer, id));
  }

  get client(): ClientOf<AnyPool> {
    const scope = this.#scope;
    const { native } = scope.tx.session.connection;
    this.#client ??= 'maybeOne' in native ? slonikClient(scope) : pgClient(scope, native);
    return this.#client;
  }

  get signal(): AbortSignal {
    return this.#scope.lifetime.signal;
  }
}

function pgClient(scope: Scope, native: PoolClient): PoolClient {
  function query(config: string | QueryConfig, values?: unknown[], callback?: unknown): unknown {
    // The scope could not tell when a query with a callback or a cursor has finished.
    const special = typeof config === 'object' && ('submit' in config || 'callback' in config);
    if (special || callback || typeof values === 'function') {
      throw scope.misuse('tx.client.query takes no callback, cursor or stream; await its promise');
    }
    return scope.statement(pgSendable(native, config, values));
  }
  const { escapeIdentifier, escapeLiteral } = native;
  // Kysely releases its connection after every query.
  return { query, escapeIdentifier, escapeLiteral, release() {} } as unknown as PoolClient;
}

/** `depth` counts the nested transactions that the client is in. */
function slonikClient(scope: Scope, sender: Sender = scope, depth = 0): ClientOf<AnyPool> {
  const { connection } = scope.tx.session;
  const native = connection.native as unknown as Record<string, Method>;
  let hasInner = false;

  async function transaction(work: (client: ClientOf<AnyPool>) => unknown): Promise<unknown> {
    if (hasInner) throw scope.misuse('a slonik transaction has one inner transaction at a time');
    const inner = depth === 0 ? {} : sender;
    const send = (text: string): Promise<unknown> =>
      scope.statement(sendable(connection, text), inner);
    const savepoint = `SAVEPOINT slonik_${depth}`;
    hasInner = depth > 0;
    try {
      await send(depth === 0 ? 'BEGIN' : savepoint);
      try {
        const result = await work(slonikClient(scope, inner, depth + 1));
        await send(depth === 0 ? 'COMMIT' : `RELEASE ${savepoint}`);
        return result;
      } catch (error) {
        await send(depth === 0 ? 'ROLLBACK' : `ROLLBACK TO ${savepoint}`);
        throw error;
      }
    } finally {
      hasInner = false;
    }
  }

  const client: Record<string, unknown> = { transaction };
  for (const name of SLONIK_QUERIES) {
    client[name] = (query: { sql?: string } | undefined, ...rest: unknown[]) => {
      if (hasInner)
        return scope.reject('a slonik transaction takes no query while its inner one is open');
      const send = async (): Promise<unknown> => native[name]?.(query, ...rest);
      return scope.statement({ text: query?.sql, send }, sender);
    };
  }
  return client as unknown as ClientOf<AnyPool>;
}

const watched = new WeakSet<AnyPool>();

/** Makes the pool fail when a handler uses it. Outside handlers it works as before. */
export function watchPool(pool: AnyPool): void {
  if (joinedPools.has(pool)) {
    throw new SettingsError('pool must be the pg Pool itself; only an ORM takes joinPool(pool)');
  }
  if (watched.has(pool)) return;
  watched.add(pool);
  const methods = pool as unknown as Record<string, Method | undefined>;
  for (const name of [...SLONIK_QUERIES, 'connect', 'stream', 'transaction']) {
    const original = methods[name];
    if (!original) continue;
    methods[name] = (...args) => {
      const scope = currentScope.getStore();
      if (!scope?.lifetime.forbids(pool)) return original.apply(pool, args);
      const message = `pool.${name}() inside a handler would escape its transaction; use tx.query or tx.client`;
      // pg's callback style ignores a returned promise.
      if (args.some((each) => typeof each === 'function')) throw scope.misuse(message);
      return scope.reject(message);
    };
  }
}
