// A user's service on pg. The test swaps in other imports, then compiles, bundles and runs it.
import { createInbox } from 'acklast';
import { filePublisher, fileSource } from 'acklast/file';
import pg from 'pg';

const [databaseUrl, url = '', name = ''] = process.argv.slice(2);
const validate = (value: unknown) => ({ value: value as { id: string } });

async function main(): Promise<void> {
  const publisher = filePublisher({ url, name });
  await publisher.publish(['a', 'a', 'b'].map((id) => ({ key: id, payload: `{"id":"${id}"}` })));
  await publisher.close();

  const pool = new pg.Pool({ connectionString: databaseUrl });
  const handled: string[] = [];
  const inbox = createInbox({
    name,
    pool,
    source: fileSource({ url, name }),
    schema: { '~standard': { version: 1, vendor: 'shop', validate } },
    id: (message) => message.id,
    async handle(message, tx): Promise<void> {
      // @ts-expect-error This would pass only if the client's type were lost.
      tx.client satisfies string;
      const client: pg.PoolClient = tx.client;
      handled.push((await client.query('SELECT $1::text AS id', [message.id])).rows[0].id);
    },
  });
  await inbox.run({ untilIdle: true });
  await pool.end();
  console.log(handled.sort().join(' '));
}

main();
