// Saves an order and announces it, in one transaction.
import { createOutbox } from 'acklast';
import { kafkaPublisher } from 'acklast/kafka';
import pg from 'pg';

const { DATABASE_URL, KAFKA_URL: url = '', SOURCE = 'orders' } = process.env;
const pool = new pg.Pool({ connectionString: DATABASE_URL });

const outbox = createOutbox({
  name: 'orders',
  pool,
  publisher: kafkaPublisher({ url, name: SOURCE }),
});
const running = outbox.run();
process.once('SIGTERM', outbox.stop);
await Promise.race([outbox.started, running]);

const client = await pool.connect();
try {
  await client.query('BEGIN');
  await client.query('INSERT INTO orders VALUES ($1, $2)', ['c-1', 4200]);
  await outbox.publish(
    client,
    { totalCents: 4200 },
    { key: 'c-1', headers: { type: 'order.placed' } },
  );
  await outbox.publish(client, { welcome: 'c-1' }, { to: `${SOURCE}-emails` });
  await client.query('COMMIT');
} catch (error) {
  await client.query('ROLLBACK');
  throw error;
} finally {
  client.release();
}

await running;
await pool.end();
