import { createInbox } from '@acklast/inbox';
import { createDatabase } from '@acklast/servers';
import { drizzle } from 'drizzle-orm/node-postgres';
import { pgTable, text } from 'drizzle-orm/pg-core';
import { Kysely, PostgresDialect } from 'kysely';
import pg from 'pg';
import { afterAll, describe, expect, test } from 'vitest';
import { z } from 'zod';

const database = await createDatabase();
const pool = new pg.Pool({ connectionString: database.url });
await pool.query('CREATE TABLE notes (id text)');
afterAll(() => pool.end().then(database.drop));

const notes = pgTable('notes', { id: text() });
const kyselyOn = (lender) => new Kysely({ dialect: new PostgresDialect({ pool: lender }) });

describe.each([
  {
    name: 'Drizzle',
    onClient: (client) => drizzle({ client }),
    onPool: drizzle({ client: pool }),
    insert: (db, id) => db.insert(notes).values({ id }).execute(),
    transact: (db, work) => db.transaction(work),
  },
  {
    name: 'Kysely',
    onClient: (client) => kyselyOn({ connect: async () => client }),
    onPool: kyselyOn(pool),
    insert: (db, id) => db.insertInto('notes').values({ id }).execute(),
    transact: (db, work) => db.transaction().execute(work),
  },
])('$name', ({ name, onClient, onPool, insert, transact }) => {
  const ignore = () => {};
  test.each([
    {
      what: 'its own transaction',
      error: 'may not send BEGIN',
      mistake: (db, id) => transact(db, (inner) => insert(inner, id)).catch(ignore),
    },
    {
      what: 'an unawaited query',
      error: 'await every query',
      mistake: (db, id) => void insert(db, id),
    },
    {
      what: 'the outer pool',
      error: 'would escape',
      mistake: (_, id) => insert(onPool, id).catch(ignore),
    },
    {
      what: 'a swallowed error',
      error: 'invalid byte',
      mistake: (db) => insert(db, '\0').catch(ignore),
    },
  ])('$what fails the message, which can then be applied', async ({ what, error, mistake }) => {
    const id = `${name}: ${what}`;
    let mended = false;
    const inbox = createInbox({
      name,
      pool,
      schema: z.object({ id: z.string() }),
      id: (message) => message.id,
      async handle(_, tx) {
        const db = onClient(tx.client);
        await insert(db, id);
        if (!mended) await mistake(db, id);
      },
    });
    await expect(inbox.receive({ id })).rejects.toThrow(error);
    mended = true;
    expect(await inbox.receive({ id })).toEqual({ status: 'applied' });
    expect((await pool.query('SELECT FROM notes WHERE id = $1', [id])).rowCount).toBe(1);
  });
});
