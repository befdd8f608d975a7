import { SettingsError } from '@acklast/core';
import { systemClock as clock } from '@acklast/postgres';
import type { Pool, PoolClient, QueryConfig } from 'pg';
import { currentScope } from './lifetime.js';
import { pgSendable } from './savepoint.js';
import type { Scope } from './scope.js';

type Callback = (error: unknown, ...results: unknown[]) => void;

interface PrismaOperation {
  readonly args: unknown;
  query(args: unknown): Promise<unknown>;
}

/** The pools that `joinPool` and `joinPrisma` have made. */
export const joinedPools = new WeakSet<object>();

/**
 * Wraps `pool` for an ORM. Inside a handler of an inbox on `pool`, the ORM's queries join the
 * handler's transaction. Elsewhere the wrapper acts as `pool` does, except that `end` does nothing.
 * It also serves as TypeORM's `driver`.
 */
export function joinPool(pool: Pool): Pool {
  return lendingPool(pool, false);
}

/** `joinPool` for Prisma. `create` must build the PrismaClient on the pool that it is given. */
export function joinPrisma<Client extends { $extends: unknown }>(
  pool: Pool,
  create: (pool: Pool) => Client,
): Client {
  const turns = new WeakMap<Scope, Promise<void>>();

  // Prisma gathers the findUnique calls and the $transaction([…]) calls of one tick, and sends them
  // all from the first one's async context. So each handler's calls start in a tick of their own.
  async function $allOperations({ args, query }: PrismaOperation): Promise<unknown> {
    const scope = scopeOn(pool);
    if (scope) {
      const turn = turns.get(scope) ?? clock.yieldToIo().then(() => void turns.delete(scope));
      turns.set(scope, turn);
      await turn;
    }
    return query(args);
  }

  const client = create(lendingPool(pool, true)) as Client & { $extends(by: object): Client };
  return client.$extends({ name: 'acklast', query: { $allOperations } });
}

/** Returns a scope even after its call has ended, so that a late query cannot commit by itself. */
function scopeOn(pool: Pool): Scope | undefined {
  const scope = currentScope.getStore();
  return scope?.pool === pool ? scope : undefined;
}

function lendingPool(pool: Pool, takesPrisma: boolean): Pool {
  if (typeof pool?.connect !== 'function' || !('totalCount' in pool) || joinedPools.has(pool)) {
    throw new SettingsError('joinPool and joinPrisma take the pg Pool that the inbox is given');
  }
  const own = {
    query(...args: unknown[]): unknown {
      const scope = scopeOn(pool);
      const target = scope ? lend(scope, takesPrisma) : pool;
      return Reflect.apply(target.query, target, args);
    },
    connect(callback?: Callback): unknown {
      const scope = scopeOn(pool);
      if (!scope) return callback ? pool.connect(callback) : pool.connect();
      const client = lend(scope, takesPrisma);
      return callback ? callback(undefined, client, client.release) : Promise.resolve(client);
    },
    end: async (callback?: () => void): Promise<void> => callback?.(),
    // TypeORM calls `new driver.Pool()`.
    Pool: new Proxy(Object, { construct: () => joined }),
  };
  // Prisma and Drizzle know a pool by its class.
  const joined: Pool = new Proxy(pool, {
    get: (_, name) => Reflect.get(Object.hasOwn(own, name) ? own : pool, name),
  });
  joinedPools.add(joined);
  return joined;
}

/** A client that stays with `scope`, whichever async context uses it. */
function lend(scope: Scope, takesPrisma: boolean): PoolClient {
  const native = scope.tx.session.connection.native as PoolClient;

  function send(config: string | QueryConfig, values: unknown[] | undefined): Promise<unknown> {
    if (typeof config === 'object' && ('submit' in config || 'callback' in config)) {
      throw scope.misuse('a query in a handler cannot be a cursor or a stream');
    }
    if (!takesPrisma && isPrismas(config)) {
      return scope.reject('build a PrismaClient with joinPrisma, not on joinPool');
    }
    return scope.statement(pgSendable(native, config, values), client);
  }

  const client = {
    query(config: string | QueryConfig, ...rest: unknown[]): unknown {
      const callback = typeof rest.at(-1) === 'function' ? (rest.pop() as Callback) : undefined;
      const reply = send(config, rest[0] as unknown[] | undefined);
      if (!callback) return reply;
      return void reply.then((result) => callback(null, result), callback);
    },
    release: (): void => scope.nested.abandon(client),
    escapeIdentifier: native.escapeIdentifier,
    escapeLiteral: native.escapeLiteral,
    // The inbox watches the connection, and an ORM learns of a fault from its next query.
    on: (): unknown => client,
    removeListener: (): unknown => client,
  };
  return client as unknown as PoolClient;
}

/** Recognises Prisma's queries: no other ORM gives all of these fields in one object. */
function isPrismas(config: string | QueryConfig): boolean {
  const fields = ['name', 'values', 'rowMode', 'types'];
  return typeof config === 'object' && fields.every((field) => field in config);
}
