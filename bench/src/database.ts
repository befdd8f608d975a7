import type { OutgoingMessage } from '@acklast/core';
import { stockInbox } from '@acklast/ledger/runtime';
import { databaseOf } from '@acklast/postgres';
import { createDatabase, service, startServer } from '@acklast/servers';
import pg from 'pg';
import { type Defer, interrupted } from './cleanup.js';
import { acklastLedger } from './ledgers.js';
import { progress } from './options.js';
import { uniform } from './workloads/index.js';

const BATCH = 20_000;

export interface BenchDatabase {
  readonly url: string;
  readonly pool: pg.Pool;
}

function connectTo(url: string, defer: Defer): BenchDatabase {
  const pool = new pg.Pool({ connectionString: url, max: 3 });
  // Dropping the database may cut a connection that is still closing.
  pool.on('error', () => {});
  defer(() => pool.end());
  return { url, pool };
}

export async function emptyDatabase(defer: Defer, serverUrl?: string): Promise<BenchDatabase> {
  const { url, drop } = await createDatabase(serverUrl);
  defer(drop);
  return connectTo(url, defer);
}

/** A new ledger with the stock of the uniform workload. */
export async function stockedLedger(defer: Defer): Promise<BenchDatabase> {
  const database = await emptyDatabase(defer);
  await acklastLedger.create(database.pool);
  await acklastLedger.reset(database.pool, uniform.stock());
  return database;
}

export async function countOf(pool: pg.Pool, query: string): Promise<number> {
  return (await pool.query(`SELECT count(*)::int FROM (${query}) counted`)).rows[0].count;
}

/** A server like the usual one, with settings that only a restart can change. Returns its URL. */
export async function serverWith(settings: Record<string, string>, defer: Defer): Promise<string> {
  const { pool } = connectTo(await service('postgres'), defer);
  const { rows } = await pool.query(
    `SELECT json_object_agg(name, current_setting(name)) AS config
     FROM unnest('{max_connections,shared_buffers,max_wal_size}'::text[]) name`,
  );
  const server = await startServer('postgres', { config: { ...rows[0].config, ...settings } });
  defer(() => server.stop());
  return server.url;
}

/** Settles messages through the product's store, with no broker. */
export async function settle(pool: pg.Pool, messages: readonly OutgoingMessage[]): Promise<void> {
  const inbox = stockInbox(databaseOf(pool), { timeoutMs: 120_000 });
  for (let start = 0; start < messages.length; ) {
    interrupted.throwIfAborted();
    const deliveries = messages
      .slice(start, start + BATCH)
      .map(({ payload, key }) => ({ payload: Buffer.from(payload ?? ''), key }));
    start += (await inbox.settle(await inbox.decode(deliveries))).count;
  }
}

/** A ledger of at least `size` events. Its database outlives the command, so it is built once. */
export async function bigLedger(size: number, defer: Defer): Promise<BenchDatabase> {
  const name = `acklast_bench_${size}`;
  const url = new URL(await service('postgres'));
  const admin = connectTo(url.href, defer).pool;
  const found = await admin.query('SELECT FROM pg_database WHERE datname = $1', [name]);
  if (found.rowCount === 0) await admin.query(`CREATE DATABASE ${name}`);
  url.pathname = name;
  const database = connectTo(url.href, defer);
  const { pool } = database;

  await acklastLedger.create(pool);
  let events = await countOf(pool, 'SELECT FROM acklast.markers');
  if (events >= size) return database;
  if (events === 0) await acklastLedger.reset(pool, uniform.stock());
  progress(`Filling the database ${name}, which is kept for the next time`);
  // Two writers, so that one makes its events while the other commits.
  async function write(): Promise<void> {
    while (events < size) {
      const count = Math.min(BATCH, size - events);
      events += count;
      if (events % 1_000_000 < count) progress(`  ${events.toLocaleString('en')} events`);
      await settle(pool, uniform.load(count).messages);
    }
  }
  await Promise.all([write(), write()]);
  await pool.query('VACUUM ANALYZE');
  return database;
}
