import { createInbox, joinPool } from '@acklast/inbox';
import { uniqueName } from '@acklast/servers';
import { drizzle } from 'drizzle-orm/node-postgres';
import { beforeEach, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { kyselyOn, ORMS, pool, prismaOn, takeOrders } from './orms.js';

beforeEach(async () => void (await takeOrders()));

const ignore = () => {};
const inboxOf = (handle, options = {}) =>
  createInbox({
    name: uniqueName('orm'),
    pool,
    schema: z.string(),
    id: String,
    handle,
    ...options,
  });
const inHandler = (work, options?) => inboxOf((_, tx) => work(tx), options).receive('"m"');

function gate() {
  let open = ignore;
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

describe.each(Object.entries(ORMS))('%s', (name, { db, insert, transact, serializable }) => {
  const commits = (id, on = db) => transact(on, async (inner) => void (await insert(inner, id)));
  const rollsBack = (id, on = db) =>
    transact(on, async (inner) => {
      await insert(inner, id);
      await insert(inner, id);
    });

  test('is on the plain pool outside a handler', async () => {
    await insert(db, 'a');
    await Promise.allSettled([commits('b'), rollsBack('c')]);
    expect(await takeOrders()).toEqual(['a', 'b']);
  });

  test('commits with the mark, and is undone with the handler', async () => {
    let fails = true;
    const inbox = inboxOf(async () => {
      await insert(db, 'a');
      await commits('b');
      if (fails) throw new Error('not yet');
    });
    await expect(inbox.receive('"m"')).rejects.toThrow('not yet');
    expect(await takeOrders()).toEqual([]);
    fails = false;
    expect(await inbox.receive('"m"')).toEqual({ status: 'applied' });
    expect(await inbox.receive('"m"')).toMatchObject({ status: 'duplicate' });
    expect(await takeOrders()).toEqual(['a', 'b']);
  });

  test('a query that is returned, and not awaited, joins too', async () => {
    await inHandler((tx) => {
      // The refusal stands though it is caught, and undoes all that has joined.
      expect(() => tx.refuse('undo')).toThrow();
      return insert(db, 'a');
    });
    expect(await takeOrders()).toEqual([]);
  });

  test("transactions at once do not undo each other's writes", async () => {
    await inHandler(async () => {
      await insert(db, 'a');
      await Promise.allSettled([rollsBack('x'), commits('b'), rollsBack('y'), commits('c')]);
      await insert(db, 'd');
    });
    expect(await takeOrders()).toEqual(['a', 'b', 'c', 'd']);
  });

  // Kysely has no transaction in a transaction.
  if (name !== 'Kysely') {
    test('a transaction in a transaction rolls back alone', async () => {
      await inHandler(() =>
        transact(db, (outer) => rollsBack('x', outer).catch(async () => await insert(outer, 'a'))),
      );
      expect(await takeOrders()).toEqual(['a']);
    });
  }

  test('a query from outside a transaction is kept if that commits, and fails the try if not', async () => {
    const mixed = (end) =>
      transact(db, async () => {
        await insert(db, 'a');
        end();
      }).catch(ignore);
    await expect(inHandler(() => mixed(() => JSON.parse('')))).rejects.toThrow('from outside it');
    await inHandler(() => mixed(ignore));
    expect(await takeOrders()).toEqual(['a']);
  });

  test.each([
    ['a swallowed error', 'duplicate key', () => Promise.resolve(insert(db, 'a')).catch(ignore)],
    ['an unawaited query', 'await every query', () => void insert(db, 'b').then(ignore, ignore)],
    [
      'another isolation level',
      'cannot be SERIALIZABLE',
      () => serializable(db, async () => {}).catch(ignore),
    ],
  ])('%s fails the try', async (_, error, mistake) => {
    const handled = inHandler(async () => {
      await insert(db, 'a');
      await mistake();
    });
    await expect(handled).rejects.toThrow(error);
    expect(await takeOrders()).toEqual([]);
  });

  test('code that outlives its handler cannot write', async () => {
    const late = gate();
    let stray: Promise<unknown> | undefined;
    await inHandler(() => {
      stray = late.opened.then(async () => await insert(db, 'a'));
    });
    late.open();
    await expect(stray).rejects.toThrow();
    expect(await takeOrders()).toEqual([]);
  });

  test('a transaction that waits for itself times out with the cause', async () => {
    await inHandler(() => commits('warm'));
    const stuck = inHandler(() => transact(db, () => commits('a')), { timeoutMs: 500 });
    await expect(stuck).rejects.toThrow('waited for another');
    expect(await takeOrders()).toEqual(['warm']);
  });
});

describe('Prisma', () => {
  const { db, insert } = ORMS.Prisma;

  test('nested writes and batches of writes are undone with the handler', async () => {
    const create = (id) =>
      db.order.create({ data: { id, customer: 'c', lines: { create: [{ sku: 's', cents: 1 }] } } });
    const write = () => Promise.all([create('a'), create('b'), db.$transaction([create('c')])]);
    await inHandler((tx) => write().then(() => tx.refuse('no')));
    expect(await db.orderLine.count()).toBe(0);
    await inHandler(write);
    expect(await db.orderLine.count()).toBe(3);
  });

  test('calls of one tick, from two handlers and from outside, stay apart', async () => {
    const [a, b, go] = [gate(), gate(), gate()];
    const seen = {};
    async function look(who) {
      await go.opened;
      const [, ...found] = await Promise.all([
        db.$transaction([insert(db, `by ${who}`)]),
        ...['a', 'b'].map((id) => db.order.findUnique({ where: { id } })),
      ]);
      seen[who] = found.flatMap((order) => order?.id ?? []);
    }
    const handler = (id, ready) =>
      inHandler(async (tx) => {
        await insert(db, id);
        const looked = look(id);
        ready.open();
        await looked;
        tx.refuse('undo');
      });
    const handled = [handler('a', a), handler('b', b)];
    await Promise.all([a.opened, b.opened]);
    const outside = look('outside');
    go.open();
    await Promise.all([...handled, outside]);
    expect(seen).toEqual({ a: ['a'], b: ['b'], outside: [] });
    expect(await takeOrders()).toEqual(['by outside']);
  });

  test('on joinPool it is told to use joinPrisma', async () => {
    const plain = prismaOn(joinPool(pool));
    await expect(inHandler(() => insert(plain, 'a'))).rejects.toThrow('with joinPrisma');
  });
});

describe.each([
  ['Drizzle', (client) => drizzle({ client }), drizzle({ client: pool })],
  ['Kysely', (client) => kyselyOn({ connect: async () => client }), kyselyOn(pool)],
])('%s on tx.client', (name, onClient, onPool) => {
  const { insert, transact } = ORMS[name];
  const commits = (db, id) => transact(db, async (inner) => void (await insert(inner, id)));

  test('has transactions, one at a time', async () => {
    const atOnce = inHandler(({ client }) =>
      Promise.allSettled(['a', 'b'].map((id) => commits(onClient(client), id))),
    );
    await expect(atOnce).rejects.toThrow('still open');
    await inHandler(async ({ client }) => {
      for (const id of ['c', 'c', 'd']) await commits(onClient(client), id).catch(ignore);
    });
    expect(await takeOrders()).toEqual(['c', 'd']);
  });

  test('cannot use the plain pool', async () => {
    await expect(inHandler(() => insert(onPool, 'a').catch(ignore))).rejects.toThrow(
      'would escape',
    );
    await expect(inHandler(() => insert(onPool, 'a'))).rejects.toThrow('would escape');
    expect(await takeOrders()).toEqual([]);
  });
});

test('the inbox takes the plain pool, and joinPool nothing else', () => {
  expect(() => inboxOf(ignore, { pool: joinPool(pool) })).toThrow('the pg Pool itself');
  expect(() => joinPool('postgres://db/shop')).toThrow('take the pg Pool');
});

test("ending the ORM's pool leaves the inbox's", async () => {
  await joinPool(pool).end();
  expect(await inHandler(ignore)).toEqual({ status: 'applied' });
});
