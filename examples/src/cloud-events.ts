// One inbox for CloudEvents in binary mode from Kafka, and Debezium's outbox records from another topic.
import { createServer } from 'node:http';
import { createInbox } from 'acklast';
import { kafkaSource } from 'acklast/kafka';
import { registerMetrics } from 'acklast/metrics';
import pg from 'pg';
import { z } from 'zod';

const { DATABASE_URL, KAFKA_URL: url = '', SOURCE = 'orders', PORT = '9464' } = process.env;
const pool = new pg.Pool({ connectionString: DATABASE_URL });

const inbox = createInbox({
  name: 'fulfilment',
  pool,
  source: [
    kafkaSource({ url, name: SOURCE }),
    kafkaSource({ url, name: `${SOURCE}-outbox`, group: `${SOURCE}-outbox` }),
  ],
  id: (_, { headers }) => headers.ce_id ?? headers.id,
  type: (_, { headers }) => headers.ce_type ?? headers.eventType,
  key: (_, meta) => meta.key,
  schemas: {
    'order.placed': z.object({ customer: z.string(), totalCents: z.number().int() }),
    OrderShipped: z.object({ carrier: z.string() }),
  },
  handlers: {
    async 'order.placed'({ customer, totalCents }, tx) {
      await tx.query('INSERT INTO orders VALUES ($1, $2)', [customer, totalCents]);
    },
    async OrderShipped({ carrier }, tx) {
      const order = tx.meta.key;
      if (order === undefined) return tx.park('it names no order');
      await tx.query('INSERT INTO shipments VALUES ($1, $2)', [order.toLowerCase(), carrier]);
    },
  },
  otherTypes: 'ignore',
});

const registry = registerMetrics([inbox]);
const probes = createServer(async (request, response) => {
  const { ready, reason } = inbox.health();
  if (request.url === '/metrics') response.end(await registry.metrics());
  else response.writeHead(ready ? 200 : 503).end(reason);
});

process.once('SIGTERM', inbox.stop);
const running = inbox.run();
await Promise.race([inbox.started, running]);
probes.listen(Number(PORT), '127.0.0.1');
await running;
probes.close();
await pool.end();
