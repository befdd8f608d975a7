import { decodeStockEvent } from '@acklast/core/stock';
import { importStock, LEDGER_SCHEMA, stockInbox } from '@acklast/ledger/runtime';
import { connectDatabase, migrate } from '@acklast/postgres';
import { createDatabase } from '@acklast/servers';
import { onTestFinished } from 'vitest';
// The built server, because it serves the page's compiled scripts from beside itself.
import { startConsole } from '../dist/index.js';

export const order = (eventId: string, units = 1, sku = 'mug') => ({ eventId, sku, units });

/** A console over a fresh ledger that has 100 mugs. */
export async function openConsole(token?: string) {
  const { url: databaseUrl, drop } = await createDatabase();
  const database = connectDatabase({ url: databaseUrl });
  await migrate(database, LEDGER_SCHEMA);
  const stock = (skus: string[]) =>
    importStock(
      database,
      skus.map((sku, line) => ({ line, sku, units: 100 })),
    );
  await stock(['mug']);
  const server = await startConsole({ database, host: '127.0.0.1', port: 0, token });
  onTestFinished(async () => {
    await server.close();
    await database.close();
    await drop();
  });

  function settle(events: unknown[], options: { key?: string; onRefusal?: 'wait' } = {}) {
    const entries = events.map((event) =>
      decodeStockEvent({ payload: Buffer.from(JSON.stringify(event)), key: options.key }),
    );
    return stockInbox(database, options).settle(entries);
  }
  return { url: server.url, database, drop, stock, settle };
}
