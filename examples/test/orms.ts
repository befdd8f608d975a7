// The five ORMs behind one face, each on the table shop_orders.
import { joinPool, joinPrisma } from '@acklast/inbox';
import { createDatabase } from '@acklast/servers';
import { PrismaPg } from '@prisma/adapter-pg';
import { drizzle } from 'drizzle-orm/node-postgres';
import { pgTable, text } from 'drizzle-orm/pg-core';
import knex from 'knex';
import { Kysely, PostgresDialect } from 'kysely';
import pg from 'pg';
import { DataSource, EntitySchema } from 'typeorm';
import { afterAll } from 'vitest';
import { PrismaClient } from '../src/generated/client.js';
import { TABLES } from '../src/project.js';

const database = await createDatabase();
export const pool = new pg.Pool({ connectionString: database.url });
await pool.query(TABLES);
afterAll(() => pool.end().then(database.drop));

const customer = 'c-1';
const table = pgTable('shop_orders', { id: text(), customer: text() });
const entity = new EntitySchema({
  name: 'shop_orders',
  columns: { id: { type: 'text', primary: true }, customer: { type: 'text' } },
});

export const prismaOn = (joined) => new PrismaClient({ adapter: new PrismaPg(joined) });
export const kyselyOn = (lender) => new Kysely({ dialect: new PostgresDialect({ pool: lender }) });

export const ORMS = {
  Prisma: {
    db: joinPrisma(pool, prismaOn),
    insert: (db, id) => db.order.create({ data: { id, customer } }),
    transact: (db, work) => db.$transaction(work),
    serializable: (db, work) => db.$transaction(work, { isolationLevel: 'Serializable' }),
  },
  Knex: {
    db: knex({ client: 'pg', connectionPool: joinPool(pool) }),
    insert: (db, id) => db('shop_orders').insert({ id, customer }),
    transact: (db, work) => db.transaction(work),
    serializable: (db, work) => db.transaction(work, { isolationLevel: 'serializable' }),
  },
  TypeORM: {
    db: await new DataSource({
      type: 'postgres',
      driver: joinPool(pool),
      entities: [entity],
    }).initialize(),
    insert: (db, id) => db.getRepository(entity).insert({ id, customer }),
    transact: (db, work) => db.transaction(work),
    serializable: (db, work) => db.transaction('SERIALIZABLE', work),
  },
  Drizzle: {
    db: drizzle({ client: joinPool(pool) }),
    insert: (db, id) => db.insert(table).values({ id, customer }),
    transact: (db, work) => db.transaction(work),
    serializable: (db, work) => db.transaction(work, { isolationLevel: 'serializable' }),
  },
  Kysely: {
    db: kyselyOn(joinPool(pool)),
    insert: (db, id) => db.insertInto('shop_orders').values({ id, customer }).execute(),
    transact: (db, work) => db.transaction().execute(work),
    serializable: (db, work) => db.transaction().setIsolationLevel('serializable').execute(work),
  },
};

/** Empties the table, and returns the IDs that had been committed to it. */
export async function takeOrders() {
  await pool.query('DELETE FROM shop_order_lines');
  const { rows } = await pool.query('DELETE FROM shop_orders RETURNING id');
  return rows.map((row) => row.id).sort();
}
