// Keeps a table of a compacted topic whose values are Avro, behind a schema registry's prefix.
import { createInbox, InvalidMessageError } from 'acklast';
import { kafkaPublisher, kafkaSource } from 'acklast/kafka';
import avro from 'avsc';
import pg from 'pg';
import { z } from 'zod';

const { DATABASE_URL, KAFKA_URL: url = '', REGISTRY_URL, SOURCE = 'subscriptions' } = process.env;
const pool = new pg.Pool({ connectionString: DATABASE_URL });
const NOTICE_SCHEMA_ID = 2;

const types = new Map<number, avro.Type>();
async function typeOf(id: number): Promise<avro.Type> {
  const known = types.get(id);
  if (known) return known;
  const response = await fetch(`${REGISTRY_URL}/schemas/ids/${id}`);
  if (response.status === 404)
    throw new InvalidMessageError('invalid', `no schema has the ID ${id}`);
  if (!response.ok) throw new Error(`the registry answered ${response.status}`);
  const { schema } = (await response.json()) as { schema: string };
  const type = avro.Type.forSchema(JSON.parse(schema));
  types.set(id, type);
  return type;
}

const inbox = createInbox({
  name: 'subscriptions',
  pool,
  source: kafkaSource({ url, name: SOURCE }),
  publisher: kafkaPublisher({ url, name: `${SOURCE}-notices` }),
  async decode(bytes) {
    if (!bytes) return null;
    if (bytes[0] !== 0) throw new InvalidMessageError('invalid', 'it has no registry prefix');
    const type = await typeOf(bytes.readUInt32BE(1));
    try {
      return type.fromBuffer(bytes.subarray(5));
    } catch (error) {
      throw new InvalidMessageError('invalid', String(error));
    }
  },
  async encode(value) {
    const type = await typeOf(NOTICE_SCHEMA_ID);
    if (!type.isValid(value))
      throw new InvalidMessageError('invalid', 'it does not fit its schema');
    const prefix = Buffer.alloc(5);
    prefix.writeUInt32BE(NOTICE_SCHEMA_ID, 1);
    return Buffer.concat([prefix, type.toBuffer(value)]);
  },
  schema: z.object({ months: z.number().int() }).nullable(),
  id: (_, meta) => `${meta.source}:${meta.position}`,
  key: (_, meta) => meta.key,
  async handle(subscription, tx) {
    const customer = tx.meta.key;
    await tx.query('DELETE FROM subscriptions WHERE customer = $1', [customer]);
    if (subscription)
      await tx.query('INSERT INTO subscriptions VALUES ($1, $2)', [customer, subscription.months]);
    else tx.publish({ left: customer }, { key: customer });
  },
});

process.once('SIGTERM', inbox.stop);
await inbox.run();
await pool.end();
