import { randomInt } from 'node:crypto';
import { describeError } from '@acklast/core';
import { startServer } from '@acklast/servers';
import { runProgram, wholeNumber } from '@acklast/worker';
import { Command, InvalidArgumentError } from 'commander';
import { BROKERS, type BrokerKind } from './lane.js';
import { checkResults, table } from './report.js';
import { type Result, type RunSettings, run } from './run.js';

const KINDS = Object.keys(BROKERS) as BrokerKind[];
const MAX_SEED = 2 ** 31 - 1;
const PROGRESS_EVERY_MS = 5000;

interface Flags extends RunSettings {
  readonly brokers: readonly BrokerKind[];
  readonly migration: boolean;
}

function parseBrokers(text: string): BrokerKind[] {
  const kinds = [...new Set(text.split(','))] as BrokerKind[];
  if (kinds.every((kind) => KINDS.includes(kind))) return kinds;
  throw new InvalidArgumentError(`Use any of ${KINDS.join(',')}.`);
}

async function runRow(flags: Flags, title: string, kinds: readonly BrokerKind[]): Promise<Result> {
  console.error(`${title}: starting servers`);
  const [postgres, ...started] = await Promise.all([
    startServer('postgres', { config: { max_connections: 500, shared_buffers: '512MB' } }),
    ...kinds.map(async (kind) => [kind, await startServer(kind)] as const),
  ]);
  const brokers = new Map(started);
  let shownAt = performance.now();
  try {
    return await run(flags, postgres, brokers, (events) => {
      if (performance.now() - shownAt < PROGRESS_EVERY_MS) return;
      shownAt = performance.now();
      console.error(`${title}: ${events} of ${flags.events} events`);
    });
  } finally {
    await Promise.all([postgres, ...brokers.values()].map((server) => server.kill()));
  }
}

async function compare(flags: Flags): Promise<void> {
  const { seed, events, faults, workers, brokers, migration } = flags;
  if (faults > events) throw new Error('--faults cannot be more than --events');
  const rows = brokers.map((kind): [string, readonly BrokerKind[]] => [
    BROKERS[kind].title,
    [kind],
  ]);
  if (migration && brokers.length > 1) rows.push(['All at once', brokers]);
  const replay = `--seed ${seed} --events ${events} --faults ${faults} --workers ${workers} --brokers ${brokers}`;
  console.error(`Running with ${replay}`);

  const results = new Map<string, Result>();
  try {
    for (const [title, kinds] of rows) results.set(title, await runRow(flags, title, kinds));
    checkResults(results);
  } catch (error) {
    throw new Error(`${describeError(error)}. Repeat with: npm run compare -- ${replay}`);
  } finally {
    if (results.size > 0) console.log(table(results));
  }
}

await runProgram(
  new Command('npm run compare --')
    .description(
      'Sends one seeded workload through each broker, on private servers and under seeded faults, ' +
        'then through all of them into one ledger. Exits 1 if an event is lost or applied twice.',
    )
    .option(
      '--seed <n>',
      'fixes the events and faults',
      wholeNumber(0, MAX_SEED),
      randomInt(MAX_SEED),
    )
    .option('--events <n>', 'events in each row', wholeNumber(1, 100_000_000), 50_000)
    .option('--faults <n>', 'faults in each row', wholeNumber(0, 10_000), 8)
    .option('--workers <n>', 'worker processes for each broker', wholeNumber(1, 16), 3)
    .option('--brokers <list>', 'which brokers, with commas', parseBrokers, KINDS)
    .option('--no-migration', 'leave out the row for all brokers at once')
    .action(compare),
);
