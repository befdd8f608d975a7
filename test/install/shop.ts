// A user's program: it is compiled and run outside the checkout, against the installed package.
import { createInbox, createOutbox, type Source } from 'acklast';
import { amqpSource } from 'acklast/amqp';
import { conformanceCases } from 'acklast/conformance';
import { fileSource } from 'acklast/file';
import { kafkaSource } from 'acklast/kafka';
import { registerMetrics } from 'acklast/metrics';
import { natsSource } from 'acklast/nats';
import { testBroker } from 'acklast/testing';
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
    // @ts-expect-error The client has slonik's queries, and is not the pool.
    tx.client.end;
    (await tx.client.oneFirst(
      sql.type(z.object({ one: z.number() }))`SELECT 1 AS one`,
    )) satisfies number;
    await tx.client.transaction((nested) =>
      nested.query(sql.unsafe`INSERT INTO payments VALUES (${payment.cents})`),
    );
  },
});
await inbox.run({ untilIdle: true });

const { publisher, published } = testBroker();
const outbox = createOutbox({ name: 'notices', pool, publisher });
const registry = registerMetrics([outbox]);
await pool.transaction((client) => outbox.publish(client, 'paid'));
await outbox.run({ untilIdle: true });
const sent = published.map(({ value }) => value);
const relayed = (await registry.metrics()).match(/relayed_total\{.*/)?.[0];

const cents = await pool.anyFirst(sql.unsafe`SELECT cents FROM payments ORDER BY cents`);
const imports = [amqpSource, kafkaSource, natsSource, conformanceCases].map((each) => typeof each);
console.log(JSON.stringify({ cents, imports, sent, relayed }));
await pool.end();
