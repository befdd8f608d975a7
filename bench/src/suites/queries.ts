import { randomUUID } from 'node:crypto';
import { showEvent, stockHistory } from '@acklast/ledger/runtime';
import { databaseOf } from '@acklast/postgres';
import type pg from 'pg';
import { expect } from '../audit.js';
import { elapsedMs } from '../clock.js';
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
}

const QUERIES: Record<string, (probe: Probe) => Promise<unknown>> = {
  async 'events show'({ pool, id }) {
    const { records } = await showEvent(databaseOf(pool), id);
    expect('the number of movements shown', Number(records[0]?.movements.length), 1);
  },
  async 'stock history'({ pool, sku }) {
    const { movements } = await stockHistory(databaseOf(pool), { sku, limit: HISTORY_ROWS });
    if (movements.length === 0) throw new Error(`${sku} has no history`);
  },
};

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
    const { pool } = await bigLedger(ledgerSize, defer);
    for (let round = 0; round < rounds; round++) {
      for (const [name, query] of Object.entries(QUERIES)) {
        const times: number[] = [];
        while (times.length < LOOKUPS) {
          const probe = { pool, ...(await anyEvent(pool)) };
          times.push(await elapsedMs(() => query(probe)));
        }
        results.add(subjectOf(name), Math.max(...times), ledgerSize);
      }
    }
  });
