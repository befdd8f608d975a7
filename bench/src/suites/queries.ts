import { randomUUID } from 'node:crypto';
import { showEvent, stockHistory } from '@acklast/ledger/runtime';
import { databaseOf } from '@acklast/postgres';
import { freePort, waitFor } from '@acklast/servers';
import type pg from 'pg';
import { expect } from '../audit.js';
import type { Defer } from '../cleanup.js';
import { elapsedMs } from '../clock.js';
import { startCommand } from '../contenders/acklast.js';
import { bigLedger } from '../database.js';
import { DEFAULT_ROUNDS } from '../options.js';
import type { Subject } from '../report/results.js';
import { type Suite, task } from './suite.js';

const LOOKUPS = 10;
const HISTORY_ROWS = 50;

/** An event on record, and its SKU. */
interface Probe {
  readonly id: string;
  readonly sku: string;
  readonly pool: pg.Pool;
  readonly origin: string;
}

async function ask(
  origin: string,
  call: string,
  input: Record<string, string> = {},
): Promise<void> {
  const response = await fetch(`${origin}/api/${call}?${new URLSearchParams(input)}`);
  const text = await response.text();
  if (!response.ok) throw new Error(`the console answered ${response.status}: ${text}`);
}

const location = 'default';

const QUERIES: Record<string, (probe: Probe) => Promise<unknown>> = {
  async 'events show'({ pool, id }) {
    const { records } = await showEvent(databaseOf(pool), id);
    expect('the number of movements shown', Number(records[0]?.movements.length), 1);
  },
  async 'stock history'({ pool, sku }) {
    const { movements } = await stockHistory(databaseOf(pool), { sku, limit: HISTORY_ROWS });
    if (movements.length === 0) throw new Error(`${sku} has no history`);
  },
  'console overview': ({ origin }) => ask(origin, 'overview'),
  'console stock search': ({ origin, sku }) => ask(origin, 'stock', { prefix: sku.slice(0, -2) }),
  'console balance': ({ origin, sku }) => ask(origin, 'balance', { sku, location }),
  'console history': ({ origin, sku }) => ask(origin, 'history', { sku, location }),
  'console event': ({ origin, id }) => ask(origin, 'event', { id }),
  'console parked list': ({ origin }) => ask(origin, 'parked'),
};

async function startConsole(databaseUrl: string, defer: Defer): Promise<string> {
  const port = await freePort();
  const server = startCommand(['console', `--port=${port}`], { DATABASE_URL: databaseUrl });
  defer(() => server.stop());
  const origin = `http://127.0.0.1:${port}`;
  const answers = (): Promise<boolean> => {
    server.check();
    return ask(origin, 'overview').then(
      () => true,
      () => false,
    );
  };
  await waitFor(answers, { what: 'the console' });
  return origin;
}

async function anyEvent(pool: pg.Pool): Promise<Pick<Probe, 'id' | 'sku'>> {
  const { rows } = await pool.query(
    `SELECT event_id AS id, content ->> 'sku' AS sku FROM acklast.events
     WHERE event_id >= $1 ORDER BY event_id LIMIT 1`,
    [randomUUID()],
  );
  return rows[0] ?? anyEvent(pool);
}

function subjectOf(query: string): Subject {
  const title = `${query}, the slowest of ${LOOKUPS} lookups`;
  return { suite: 'queries', broker: '', workload: query, contender: 'acklast', title, unit: 'ms' };
}

/** Each lookup is of another event, chosen at random. */
export const queries: Suite = ({ ledgerSize, rounds = DEFAULT_ROUNDS }) =>
  task(Object.keys(QUERIES).map(subjectOf), 4 + 3 * rounds, async (results, defer) => {
    const { url, pool } = await bigLedger(ledgerSize, defer);
    const origin = await startConsole(url, defer);
    for (let round = 0; round < rounds; round++) {
      for (const [name, query] of Object.entries(QUERIES)) {
        const times: number[] = [];
        while (times.length < LOOKUPS) {
          const probe = { pool, origin, ...(await anyEvent(pool)) };
          times.push(await elapsedMs(() => query(probe)));
        }
        results.add(subjectOf(name), Math.max(...times), ledgerSize);
      }
    }
  });
