// Saves each Protobuf order from a RabbitMQ queue once, by its message_id.
import { createInbox } from 'acklast';
import { amqpSource } from 'acklast/amqp';
import pg from 'pg';
import protobuf from 'protobufjs';
import { z } from 'zod';

const { DATABASE_URL, AMQP_URL: url = '', SOURCE = 'orders' } = process.env;
const pool = new pg.Pool({ connectionString: DATABASE_URL });
const proto = 'syntax = "proto3"; message Order { string customer = 1; int32 total_cents = 2; }';
const Order = protobuf.parse(proto).root.lookupType('Order');

const inbox = createInbox({
  name: 'orders',
  pool,
  source: amqpSource({ url, name: SOURCE }),
  decode: (bytes) =>
    bytes && Order.toObject(Order.decode(bytes), { defaults: true, longs: String }),
  schema: z.object({ customer: z.string().min(1), totalCents: z.number().int() }),
  id: (_, meta) => meta.messageId,
  async handle({ customer, totalCents }, tx) {
    await tx.query('INSERT INTO orders VALUES ($1, $2)', [customer, totalCents]);
  },
});

process.once('SIGTERM', inbox.stop);
await inbox.run();
await pool.end();
