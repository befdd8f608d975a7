import type { TraceContext } from '@acklast/core';
import type { PoolClient } from 'pg';
import type { AnyPool } from '../database/port.js';
import { currentScope, type Scope } from './scope.js';
import type { ClientOf, HandlerTransaction } from './types.js';

type Method = (...args: unknown[]) => Promise<unknown>;

const SLONIK_QUERIES = [
  'any',
  'anyFirst',
  'exists',
  'many',
  'manyFirst',
  'maybeOne',
  'maybeOneFirst',
  'one',
  'oneFirst',
  'query',
  'record',
];

/** What both kinds of handler get as `tx`. */
export function handlerTransaction(
  scope: Scope,
  trace: TraceContext | undefined,
): HandlerTransaction {
  const { connection } = scope.tx.session;
  let client: ClientOf<AnyPool> | undefined;
  return {
    query: (text, values) => scope.statement(text, () => connection.query(text, values)),
    publish: (value, options) => scope.publish(value, options?.key, trace),
    get client() {
      client ??=
        'maybeOne' in connection.native ? slonikClient(scope) : pgClient(scope, connection.native);
      return client;
    },
    get signal() {
      return scope.signal;
    },
  };
}

function pgClient(scope: Scope, native: PoolClient): PoolClient {
  function query(
    config: string | { text?: string; submit?: unknown },
    ...rest: unknown[]
  ): unknown {
    // A callback or a cursor would finish out of the scope's sight.
    if (
      rest.some((each) => typeof each === 'function') ||
      (typeof config === 'object' && config.submit)
    ) {
      throw scope.misuse('tx.client.query takes no callback, cursor or stream; await its promise');
    }
    const text = typeof config === 'string' ? config : config.text;
    return scope.statement(text, () => (native.query as Method)(config, ...rest));
  }
  const { escapeIdentifier, escapeLiteral } = native;
  // Kysely releases its connection after every query.
  return { query, escapeIdentifier, escapeLiteral, release() {} } as unknown as PoolClient;
}

function slonikClient(scope: Scope): ClientOf<AnyPool> {
  const native = scope.tx.session.connection.native as unknown as Record<string, Method>;
  const client: Record<string, Method> = {
    transaction: () => scope.statement('BEGIN', async () => undefined),
  };
  for (const name of SLONIK_QUERIES) {
    client[name] = (query, ...rest) =>
      scope.statement((query as { sql?: string } | undefined)?.sql, async () =>
        native[name]?.(query, ...rest),
      );
  }
  return client as unknown as ClientOf<AnyPool>;
}

const watched = new WeakSet<AnyPool>();

/** Makes the pool fail when a handler uses it. Outside handlers it works as before. */
export function watchPool(pool: AnyPool): void {
  if (watched.has(pool)) return;
  watched.add(pool);
  const methods = pool as unknown as Record<string, Method | undefined>;
  for (const name of [...SLONIK_QUERIES, 'connect', 'stream', 'transaction']) {
    const original = methods[name];
    if (!original) continue;
    methods[name] = (...args) => {
      const scope = currentScope.getStore();
      if (scope?.pool !== pool || scope.ended) return original.apply(pool, args);
      const error = scope.misuse(
        `pool.${name}() inside a handler would escape its transaction; use tx.query or tx.client`,
      );
      const rejection = Promise.reject(error);
      rejection.catch(() => undefined);
      return rejection;
    };
  }
}
