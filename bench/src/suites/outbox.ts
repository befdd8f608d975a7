import { setTimeout as sleep } from 'node:timers/promises';
import { waitFor } from '@acklast/servers';
import pg from 'pg';
import { quantile } from 'simple-statistics';
import { expect } from '../audit.js';
import { createBacklog } from '../brokers/index.js';
import { type Defer, withCleanup } from '../cleanup.js';
import type { Settings } from '../contenders/contender.js';
import { emptyDatabase } from '../database.js';
import { DEFAULT_ROUNDS } from '../options.js';
import { acklastOutbox, packageOutbox } from '../outboxes.js';
import type { Subject } from '../report/results.js';
import { type Suite, task } from './suite.js';

const WRITERS = 8;
const STEADY_RATE = 100;
const STEADY_SIZE = 300;
/** The peer runs with whichever of these is fastest in a trial. */
const PEER_SETTINGS: Settings[] = [
  { listener: 'replication', concurrency: 8 },
  { listener: 'replication', concurrency: 32 },
  { listener: 'polling', concurrency: 32 },
];

type Figures = Record<keyof typeof TITLES, number>;

const TITLES = {
  backlog: 'Relaying a backlog',
  flowing: 'Writing and relaying at once',
  p50: 'Commit to broker, p50 at 100 a second',
  p99: 'Commit to broker, p99 at 100 a second',
};

/** Each message has a transaction of its own, which also inserts an order. */
async function measure(
  settings: Settings | undefined,
  size: number,
  steadySize: number,
  defer: Defer,
): Promise<Figures> {
  const { url } = await emptyDatabase(defer);
  const pool = new pg.Pool({ connectionString: url, max: 2 * WRITERS }).on('error', () => {});
  defer(() => pool.end());
  await pool.query('CREATE TABLE orders (n int PRIMARY KEY, customer text)');
  const backlog = await createBacklog('kafka', defer);
  const sentAt = new Map<number, number>();
  const committedAt: number[] = [];
  const onSent = (n: number): unknown => sentAt.has(n) || sentAt.set(n, performance.now());
  const rig = {
    database: { url, pool },
    topic: backlog.address,
    settings: settings ?? {},
    onSent,
    defer,
  };
  const outbox = await (settings ? packageOutbox : acklastOutbox)(rig);

  let next = 0;
  async function writeOne(): Promise<void> {
    const order = { n: next++, customer: `customer-${Math.floor(Math.random() * 10_000)}` };
    const client = await pool.connect();
    await client.query('BEGIN');
    await client.query('INSERT INTO orders VALUES ($1, $2)', [order.n, order.customer]);
    await outbox.write(client, order);
    committedAt[order.n] = performance.now();
    await client.query('COMMIT');
    client.release();
  }
  async function writeMany(): Promise<void> {
    const end = next + size;
    await Promise.all(
      Array.from({ length: WRITERS }, async () => {
        while (next < end) await writeOne();
      }),
    );
  }
  /** When the last was confirmed. */
  async function allSent(): Promise<number> {
    await waitFor(() => sentAt.size === next, { what: 'every message', timeoutMs: 120_000 });
    return [...sentAt.values()].at(-1) as number;
  }

  await writeMany();
  const relayedFrom = performance.now();
  defer(await outbox.relay());
  const backlogMs = (await allSent()) - relayedFrom;
  const flowedFrom = performance.now();
  await writeMany();
  const flowingMs = (await allSent()) - flowedFrom;
  const writing: Promise<void>[] = [];
  while (writing.push(writeOne()) < steadySize) await sleep(1000 / STEADY_RATE);
  await Promise.all(writing).then(allSent);
  expect('the number of messages in the topic', Math.min(await backlog.stored(), next), next);
  const latencies = committedAt.map((at, n) => Number(sentAt.get(n)) - at).slice(2 * size);
  return {
    backlog: (size * 1000) / backlogMs,
    flowing: (size * 1000) / flowingMs,
    p50: quantile(latencies, 0.5),
    p99: quantile(latencies, 0.99),
  };
}

export const outbox: Suite = ({ rounds = DEFAULT_ROUNDS, size = 5000 }) => {
  const subjectOf = (workload: keyof Figures, settings?: Settings): Subject => ({
    ...{ suite: 'outbox', broker: 'kafka', workload, title: TITLES[workload], settings },
    contender: settings ? 'outbox-package' : 'acklast',
    unit: workload.startsWith('p') ? 'ms' : 'events/s',
  });
  return task(
    [subjectOf('backlog'), subjectOf('backlog', {})],
    20 + rounds * 25,
    async (results) => {
      const trials = [];
      for (const settings of PEER_SETTINGS) {
        trials.push({
          settings,
          ...(await withCleanup((defer) => measure(settings, size / 4, 1, defer))),
        });
      }
      const best = trials.reduce((a, b) => (b.flowing > a.flowing ? b : a)).settings;
      await withCleanup((defer) => measure(undefined, size / 4, 1, defer));
      for (let round = 0; round < rounds; round++) {
        for (const settings of [undefined, best]) {
          const figures = await withCleanup((defer) => measure(settings, size, STEADY_SIZE, defer));
          for (const [name, value] of Object.entries(figures))
            results.add(subjectOf(name as keyof Figures, settings), value);
        }
      }
    },
  );
};
