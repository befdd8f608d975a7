// Books each shipment from JetStream once, through Knex.
import { createInbox, joinPool } from 'acklast';
import { natsSource } from 'acklast/nats';
import knex from 'knex';
import pg from 'pg';
import { z } from 'zod';

const { DATABASE_URL, NATS_URL: url = '', SOURCE = 'shipments' } = process.env;
const pool = new pg.Pool({ connectionString: DATABASE_URL });
const db = knex({ client: 'pg', connectionPool: joinPool(pool) });

const inbox = createInbox({
  name: 'shipments',
  pool,
  source: natsSource({ url, name: SOURCE }),
  schema: z.object({ id: z.string(), order: z.string(), carrier: z.string() }),
  id: (shipment) => shipment.id,
  async handle({ order, carrier }) {
    await db('shipments').insert({ order_id: order, carrier });
  },
});

process.once('SIGTERM', inbox.stop);
await inbox.run();
await pool.end();
