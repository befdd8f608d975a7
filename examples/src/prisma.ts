// Saves each order from a RabbitMQ queue once, with its lines, through Prisma.
import { PrismaPg } from '@prisma/adapter-pg';
import { createInbox, joinPrisma } from 'acklast';
import { amqpSource } from 'acklast/amqp';
import pg from 'pg';
import { z } from 'zod';
import { PrismaClient } from './generated/client.js';

const { DATABASE_URL, AMQP_URL: url = '', SOURCE = 'orders' } = process.env;
const line = z.object({ sku: z.string(), cents: z.number().int() });

const pool = new pg.Pool({ connectionString: DATABASE_URL });
const prisma = joinPrisma(pool, (joined) => new PrismaClient({ adapter: new PrismaPg(joined) }));

const inbox = createInbox({
  name: 'orders',
  pool,
  source: amqpSource({ url, name: SOURCE }),
  schema: z.object({ id: z.string(), customer: z.string(), lines: z.array(line) }),
  id: (order) => order.id,
  async handle({ id, customer, lines }) {
    await prisma.order.create({ data: { id, customer, lines: { create: lines } } });
  },
});

process.once('SIGTERM', inbox.stop);
await inbox.run();
await pool.end();
