import { createDatabase, waitFor } from '@acklast/servers';
import pg from 'pg';
import { afterAll, beforeAll, beforeEach, expect } from 'vitest';
import {
  audit,
  connectDatabase,
  ensureDestination,
  importStock,
  listStock,
  migrate,
  stockInbox,
} from '../../src/index.js';

/** An event, raw text or bytes, or `{ key, body }` for a keyed one. */
export function delivery(message) {
  if (message && typeof message === 'object' && 'body' in message) {
    return { ...delivery(message.body), key: message.key };
  }
  if (message === null || message instanceof Uint8Array) return { payload: message };
  return { payload: Buffer.from(typeof message === 'string' ? message : JSON.stringify(message)) };
}

export const orders = (prefix, length, sku = 'A') =>
  Array.from({ length }, (_, n) => ({ eventId: `${prefix}${n}`, sku, units: 1 }));

/** A ledger on a real database, empty at the start of each test. */
export function useShop() {
  const shop = {
    url: '',
    database: undefined,
    pool: undefined,

    sql: async (text, values?) => (await shop.pool.query(text, values)).rows,

    async reset() {
      await shop.sql(`
        DELETE FROM acklast.markers; DELETE FROM acklast.balances; DELETE FROM acklast.journal;
        DELETE FROM acklast.holds; DELETE FROM acklast.rejections; DELETE FROM acklast.outbox;
        DELETE FROM acklast.imports; DELETE FROM acklast.blockers; DELETE FROM acklast.relays;
        DELETE FROM acklast.aliases; UPDATE acklast.inboxes SET destination = NULL`);
    },

    /** Keys are `SKU` or `SKU@location`. */
    stock(units, mode?) {
      const rows = Object.entries(units).map(([key, units], index) => {
        const [sku, location] = key.split('@');
        return { line: index + 2, sku, location, units };
      });
      return importStock(shop.database, rows, { mode });
    },

    announce: () => ensureDestination(shop.database, { broker: 'nats://broker', name: 'outcomes' }),

    /** One transaction. */
    settle(messages, options?) {
      const inbox = stockInbox(shop.database, options);
      return inbox.settle(inbox.decode(messages.map(delivery)));
    },

    /** As few transactions as the ledger will make of it. */
    async settleAll(messages, options?) {
      for (let done = 0; done < messages.length; ) {
        const { count } = await shop.settle(messages.slice(done), options);
        expect(count).toBeGreaterThan(0);
        done += count;
      }
    },

    /** The database's clock cannot be moved, so the deadlines are. */
    pass: (seconds) =>
      shop.sql(`UPDATE acklast.holds SET deadline = deadline - $1 * interval '1 second'`, [
        seconds,
      ]),

    /** `[on hand, held]` by key. */
    async balances() {
      const rows = await listStock(shop.database, { limit: 1000 });
      const keyOf = ({ sku, location }) => (location === 'default' ? sku : `${sku}@${location}`);
      return Object.fromEntries(rows.map((row) => [keyOf(row), [row.onHand, row.held]]));
    },

    /** Empties the outbox. */
    async outcomes() {
      const rows = await shop.sql(
        'WITH taken AS (DELETE FROM acklast.outbox RETURNING *) SELECT payloads FROM taken ORDER BY id',
      );
      return rows.flatMap((row) => row.payloads.split('\n').map((line) => JSON.parse(line)));
    },

    /** Runs `during` while another session holds what `statement` locks. */
    async holding(statement, during) {
      const client = await shop.pool.connect();
      try {
        await client.query(`BEGIN; ${statement}`);
        return await during(client);
      } finally {
        await client.query('COMMIT');
        client.release();
      }
    },

    waitingOnLock: (count = 1) =>
      waitFor(async () => {
        const waiting = `SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`;
        return (await shop.sql(waiting)).length >= count;
      }),

    async expectClean() {
      expect((await audit(shop.database)).drift).toEqual([]);
    },
  };

  let created: Awaited<ReturnType<typeof createDatabase>>;
  beforeAll(async () => {
    created = await createDatabase();
    shop.url = created.url;
    shop.database = connectDatabase({ url: created.url, poolSize: 8 });
    shop.pool = new pg.Pool({ connectionString: created.url });
    shop.pool.on('error', () => {});
    await migrate(shop.database);
  });
  beforeEach(() => shop.reset());
  afterAll(async () => {
    await Promise.all([shop.database.close(), shop.pool.end()]);
    await created.drop();
  });
  return shop;
}
