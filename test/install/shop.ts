// A user's program: it is compiled and run outside the checkout, against the installed package.
import { createInbox, type Source } from 'acklast';
import { amqpSource } from 'acklast/amqp';
import { conformanceCases } from 'acklast/conformance';
import { fileSource } from 'acklast/file';
import { kafkaSource } from 'acklast/kafka';
import { natsSource } from 'acklast/nats';
import { createPool, sql } from 'slonik';
import { z } from 'zod';

const pool = await createPool(String(process.env.DATABASE_URL));
await pool.query(sql.unsafe`CREATE TABLE payments (cents integer)`);

const source: Source = fileSource({ url: 'file:payments.jsonl' });
const inbox = createInbox({
  name: 'payments',
  pool,
  source,
  schema: z.object({ id: z.string(), cents: z.number() }),
  id: (payment) => payment.id,
  async handle(payment, tx): Promise<void> {
    // @ts-expect-error The schema types the message, so this would pass only if types were lost.
    payment.cents satisfies string;
    // @ts-expect-error The client has slonik's queries, and no way to open a transaction.
    tx.client.transaction;
    (await tx.client.oneFirst(
      sql.type(z.object({ one: z.number() }))`SELECT 1 AS one`,
    )) satisfies number;
    await tx.client.query(sql.unsafe`INSERT INTO payments VALUES (${payment.cents})`);
  },
});
await inbox.run({ untilIdle: true });

const cents = await pool.anyFirst(sql.unsafe`SELECT cents FROM payments ORDER BY cents`);
const imports = [amqpSource, kafkaSource, natsSource, conformanceCases].map((each) => typeof each);
console.log(JSON.stringify({ cents, imports }));
await pool.end();
