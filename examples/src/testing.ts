// Tests a handler with no broker: a message that comes twice is handled once.
import assert from 'node:assert/strict';
import { createInbox, type MessageTransaction } from 'acklast';
import { testBroker } from 'acklast/testing';
import pg from 'pg';
import { z } from 'zod';

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
const Payment = z.object({ id: z.string(), account: z.string(), cents: z.number().int() });

async function charge(
  { id, account, cents }: z.infer<typeof Payment>,
  tx: MessageTransaction,
): Promise<number> {
  const { rows } = await tx.client.query<{ left: number }>(
    `UPDATE accounts SET balance_cents = balance_cents - $2
     WHERE id = $1 AND balance_cents >= $2 RETURNING balance_cents::int AS left`,
    [account, cents],
  );
  const [debited] = rows;
  if (!debited)
    tx.refuse('insufficient_funds', { account }, { publish: { declined: id }, key: account });
  tx.publish({ paid: id, left: debited.left }, { key: account });
  return debited.left;
}

const { source, publisher, deliver, published } = testBroker();
const inbox = createInbox({
  name: 'payments',
  pool,
  source,
  publisher,
  schema: Payment,
  id: ({ id }) => id,
  handle: charge,
});

const payment = { id: 'p-1', account: 'a-1', cents: 6000 };
deliver(payment);
deliver(payment);
deliver({ ...payment, id: 'p-2' });
await inbox.run({ untilIdle: true });
assert.deepEqual(
  published.map(({ value }) => value),
  [{ paid: 'p-1', left: 4000 }, { declined: 'p-2' }],
);

const result = await inbox.receive({ id: 'p-3', account: 'a-1', cents: 500 });
if (result.status === 'applied') console.log(result.value.toFixed());
await pool.end();
