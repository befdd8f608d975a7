// Publishes from a transaction of Knex, of TypeORM, of Drizzle and of Kysely. For Prisma, see shop/.
import { createOutbox, joinPool } from 'acklast';
import { kafkaPublisher } from 'acklast/kafka';
import { drizzle } from 'drizzle-orm/node-postgres';
import knex from 'knex';
import { Kysely, PostgresDialect } from 'kysely';
import pg from 'pg';
import { DataSource } from 'typeorm';

const { DATABASE_URL, KAFKA_URL: url = '', SOURCE: name = 'news' } = process.env;
const pool = new pg.Pool({ connectionString: DATABASE_URL });
const outbox = createOutbox({ name: 'news', pool, publisher: kafkaPublisher({ url, name }) });

const joined = joinPool(pool);
const knexDb = knex({ client: 'pg', connectionPool: joined });
const typeormDb = await new DataSource({ type: 'postgres', driver: joined }).initialize();
const drizzleDb = drizzle({ client: joined });
const kyselyDb = new Kysely({ dialect: new PostgresDialect({ pool: joined }) });

await knexDb.transaction((trx) => outbox.publish(trx, { from: 'Knex' }));
await typeormDb.transaction((manager) => outbox.publish(manager, { from: 'TypeORM' }));
await drizzleDb.transaction((tx) => outbox.publish(tx, { from: 'Drizzle' }));
await kyselyDb.transaction().execute((trx) => outbox.publish(trx, { from: 'Kysely' }));

await outbox.run({ untilIdle: true });
await pool.end();
