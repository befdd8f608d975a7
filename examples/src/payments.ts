// Debits an account once for each payment on a Kafka topic, and publishes a receipt.
import { createInbox } from 'acklast';
import { kafkaPublisher, kafkaSource } from 'acklast/kafka';
import pg from 'pg';
import { z } from 'zod';

const { DATABASE_URL, KAFKA_URL: url = '', SOURCE = 'payments' } = process.env;
const pool = new pg.Pool({ connectionString: DATABASE_URL });

const inbox = createInbox({
  name: 'payments',
  pool,
  source: kafkaSource({ url, name: SOURCE }),
  publisher: kafkaPublisher({ url, name: `${SOURCE}-receipts` }),
  schema: z.object({ id: z.string(), account: z.string(), cents: z.number().int().positive() }),
  id: (payment) => payment.id,
  key: (payment) => payment.account,
  async handle({ id, account, cents }, tx) {
    const debit = await tx.query(
      'UPDATE accounts SET balance_cents = balance_cents - $2 WHERE id = $1 AND balance_cents >= $2',
      [account, cents],
    );
    if (debit.rowCount === 0) tx.refuse('insufficient_funds');
    tx.publish({ paid: id }, { key: account });
  },
});

process.once('SIGTERM', inbox.stop);
await inbox.run();
await pool.end();
