// Books each shipment from JetStream once, through Kysely, in store-first mode.
import { createInbox, joinPool } from 'acklast';
import { natsSource } from 'acklast/nats';
import { Kysely, PostgresDialect } from 'kysely';
import pg from 'pg';
import { z } from 'zod';

interface Tables {
  shipments: { order_id: string; carrier: string };
}

const { DATABASE_URL, NATS_URL: url = '', SOURCE = 'shipments' } = process.env;
const pool = new pg.Pool({ connectionString: DATABASE_URL });
const db = new Kysely<Tables>({ dialect: new PostgresDialect({ pool: joinPool(pool) }) });

const inbox = createInbox({
  name: 'shipments',
  pool,
  source: natsSource({ url, name: SOURCE }),
  mode: 'store-first',
  schema: z.object({ id: z.string(), order: z.string(), carrier: z.string() }),
  id: (shipment) => shipment.id,
  async handle({ order, carrier }) {
    await db.insertInto('shipments').values({ order_id: order, carrier }).execute();
  },
});

process.once('SIGTERM', inbox.stop);
await inbox.run();
await pool.end();
