import { prune, vacuumPruned } from '@acklast/ledger/runtime';
import { databaseOf } from '@acklast/postgres';
import type pg from 'pg';
import { auditJournal, expect } from '../audit.js';
import type { Defer } from '../cleanup.js';
import { startCommand } from '../contenders/acklast.js';
import { countOf, settle, stockedLedger } from '../database.js';
import { DEFAULT_ROUNDS, type Options } from '../options.js';
import type { Results, Subject, Unit } from '../report/results.js';
import { Setup } from '../setup.js';
import { uniform, workloadNamed } from '../workloads/index.js';
import { inTurn, type Suite, task } from './suite.js';

const SIZE = `SELECT sum(pg_total_relation_size(oid)) AS n FROM pg_class
  WHERE relnamespace = 'acklast'::regnamespace AND relname IN ('markers', 'journal', 'holds', 'closed_holds')`;
const WAL = "SELECT pg_current_wal_lsn() - '0/0' AS n";
const CYCLES = 10;
const FIGURES = {
  stored: 'Stored, an event',
  wal: 'WAL, an event',
  'prune-wal': 'WAL to prune it',
  growth: 'Growth an event, pruned as it goes',
  packed: 'Pruned, and after VACUUM FULL',
};

function subjectOf(
  suite: string,
  workload: string,
  contender: string,
  title: string,
  unit: Unit,
): Subject {
  return { suite, broker: 'kafka', workload, contender, title, unit };
}

async function read(pool: pg.Pool, query: string): Promise<number> {
  return Number((await pool.query(query)).rows[0].n);
}

/** Settles and prunes in turn. Growth is that of the later half of the cycles. */
async function weigh(
  name: string,
  options: Options,
  defer: Defer,
): Promise<Record<keyof typeof FIGURES, number>> {
  const { size = 50_000 } = options;
  const { pool } = await stockedLedger(defer);
  const first = { stored: 0, wal: 0, 'prune-wal': 0 };
  const grown: number[] = [];
  for (let cycle = 0; cycle < CYCLES; cycle++) {
    const [sizeBefore, walBefore] = [await read(pool, SIZE), await read(pool, WAL)];
    await settle(pool, workloadNamed(name, options).load(size).messages);
    const [stored, wal] = [await read(pool, SIZE), await read(pool, WAL)];
    await prune(databaseOf(pool), { before: new Date() });
    await vacuumPruned(databaseOf(pool));
    grown.push(stored);
    if (cycle > 0) continue;
    first.stored = (stored - sizeBefore) / size;
    first.wal = (wal - walBefore) / size;
    first['prune-wal'] = ((await read(pool, WAL)) - wal) / size;
  }
  await auditJournal(pool);
  const events = await countOf(pool, 'SELECT FROM acklast.events');
  expect('the number of events on record', events, size * CYCLES);
  await pool.query('VACUUM FULL');
  const growth = (Number(grown.at(-1)) - Number(grown.at(-1 - CYCLES / 2))) / (events / 2);
  return { ...first, growth, packed: (await read(pool, SIZE)) / events };
}

export const sizes: Suite = (options) =>
  inTurn(
    (options.workload ?? ['uniform', 'multi-line', 'holds']).map((name) => {
      const subjects = Object.entries(FIGURES).map(([figure, title]) =>
        subjectOf(
          'sizes',
          name,
          figure,
          `${workloadNamed(name, options).title}: ${title}`,
          'bytes',
        ),
      );
      return task(subjects, 40, async (results, defer) => {
        const figures: Record<string, number> = await weigh(name, options, defer);
        for (const subject of subjects) results.add(subject, figures[subject.contender] as number);
      });
    }),
  );

const BEFORE = subjectOf('pruning', 'before', 'acklast', 'Before a prune', 'events/s');
const DURING = subjectOf('pruning', 'during', 'acklast', 'During a prune', 'events/s');
const TOOK = subjectOf('pruning', 'took', 'acklast', 'The prune itself', 'ms');
const FILL = 100_000;
/** Each adds to the ledger, which by itself lowers the rate. The prune then finishes alone. */
const MAX_RUNS = 38;

async function pruneBesideWorker(options: Options, results: Results, defer: Defer): Promise<void> {
  const setup = new Setup({ contender: 'acklast', broker: 'kafka', workload: 'growing' }, options);
  await setup.open(defer);
  const { url, pool } = setup.database;
  for (let stored = 0; stored < options.ledgerSize; stored += 2 * FILL) {
    await Promise.all([0, 1].map(() => settle(pool, uniform.load(FILL).messages)));
  }
  const before = new Date().toISOString();
  await pool.query('VACUUM ANALYZE');
  await setup.warmUp();
  async function round(subject: Subject, counts = (): boolean => true): Promise<void> {
    const { perSecond, messages } = await setup.run();
    if (counts()) results.add(subject, perSecond, messages);
  }
  for (let n = 0; n < (options.rounds ?? DEFAULT_ROUNDS); n++) await round(BEFORE);

  const startedAt = performance.now();
  const command = startCommand(['prune', '--before', before], { DATABASE_URL: url });
  defer(() => command.stop());
  let took: number | undefined;
  const ended = command.succeeded().finally(() => {
    took = performance.now() - startedAt;
  });
  ended.catch(() => undefined);
  for (let n = 0; n < MAX_RUNS && took === undefined; n++)
    await round(DURING, () => took === undefined);
  await ended;
  results.add(TOOK, Number(took), options.ledgerSize);
  const left = `SELECT FROM acklast.events WHERE settled_at < '${before}' AND content IS NOT NULL`;
  expect('the number of events left unpruned', await countOf(pool, left), 0);
}

export const pruning: Suite = (options) =>
  task([BEFORE, DURING, TOOK], options.ledgerSize / 20_000, (results, defer) =>
    pruneBesideWorker(options, results, defer),
  );
