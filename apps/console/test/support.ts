import { appendFile } from 'node:fs/promises';
import { decodeStockEvent } from '@acklast/core/stock';
import { importStock, LEDGER_SCHEMA, stockInbox } from '@acklast/ledger/runtime';
import { connectDatabase, migrate, run, Statement } from '@acklast/postgres';
import { onTestFinished } from 'vitest';
import { shop as commandShop, jsonLines, start } from '../../cli/test/support.js';
// The built server, because it serves the page's compiled script from beside itself.
import { startConsole } from '../dist/index.js';

export const order = (eventId: string, units = 1, sku = 'mug') => ({ eventId, sku, units });

export const many = <T>(length: number, make: (n: number) => T) =>
  Array.from({ length }, (_, n) => make(n));

interface Options {
  readonly token?: string;
  /** Gives the URL by which the console is to reach the database. */
  readonly through?: (databaseUrl: string) => Promise<string>;
}

/** A console over a fresh ledger that has 100 mugs, and the command over the same. */
export async function openConsole({ token, through }: Options = {}) {
  const command = await commandShop();
  const database = connectDatabase({ url: command.url });
  onTestFinished(() => database.close());
  await migrate(database, LEDGER_SCHEMA);
  const stock = (skus: string[], units = 100, location?: string) =>
    importStock(
      database,
      skus.map((sku, line) => ({ line, sku, units, location })),
    );
  await stock(['mug']);

  const own = connectDatabase({ url: (await through?.(command.url)) ?? command.url });
  const server = await startConsole({ database: own, host: '127.0.0.1', port: 0, token });
  onTestFinished(async () => {
    await server.close();
    await own.close();
  });

  /** A string is sent as it is. */
  function settle(events: unknown[], { key }: { key?: string } = {}) {
    const entries = events.map((event) => {
      const payload = Buffer.from(typeof event === 'string' ? event : JSON.stringify(event));
      return decodeStockEvent({ payload, key });
    });
    return stockInbox(database).settle(entries);
  }

  const [url = '', made] = server.link.split('#token=');
  return {
    link: server.link,
    url,
    token: token ?? made,
    database,
    command,
    stock,
    settle,
    sql: (text: string) => run(database, new Statement([text], [])),
    /** Leaves events in the file that a worker reads. */
    send: (events: unknown[]) => appendFile(command.log, jsonLines(events)),
    startWorker: (...flags: string[]) => start(['consume', ...flags], command.env),
  };
}

export type Shop = Awaited<ReturnType<typeof openConsole>>;
