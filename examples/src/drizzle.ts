// Saves each order from a RabbitMQ queue once, through Drizzle.
import { createInbox, joinPool } from 'acklast';
import { amqpSource } from 'acklast/amqp';
import { drizzle } from 'drizzle-orm/node-postgres';
import { integer, pgTable, text } from 'drizzle-orm/pg-core';
import pg from 'pg';
import { z } from 'zod';

const { DATABASE_URL, AMQP_URL: url = '', SOURCE = 'orders' } = process.env;
const pool = new pg.Pool({ connectionString: DATABASE_URL });
const orders = pgTable('orders', { customer: text(), totalCents: integer('total_cents') });
const db = drizzle({ client: joinPool(pool) });

const inbox = createInbox({
  name: 'orders',
  pool,
  source: amqpSource({ url, name: SOURCE }),
  schema: z.object({ id: z.string(), customer: z.string(), totalCents: z.number().int() }),
  id: (order) => order.id,
  async handle({ customer, totalCents }) {
    await db.insert(orders).values({ customer, totalCents });
  },
});

process.once('SIGTERM', inbox.stop);
await inbox.run();
await pool.end();
