import { randomInt } from 'node:crypto';
import { describeError } from '@acklast/core';
import { runProgram, wholeNumber } from '@acklast/worker';
import { Command, InvalidArgumentError } from 'commander';
import { checkResults, table } from './report.js';
import { type Result, type RunSettings, run } from './run.js';
import { BROKERS, type BrokerKind, startBroker, startPostgres } from './servers.js';

const KINDS = Object.keys(BROKERS) as BrokerKind[];
const MAX_SEED = 2 ** 31 - 1;
/** So that there is something to send before, during and after each. */
const MIN_EVENTS_PER_FAULT = 100;

interface Flags extends Omit<RunSettings, 'workers'> {
  readonly workers?: number;
  readonly brokers: readonly BrokerKind[];
  readonly migration: boolean;
}

function parseBrokers(text: string): BrokerKind[] {
  const kinds = [...new Set(text.split(','))] as BrokerKind[];
  if (kinds.every((kind) => KINDS.includes(kind))) return kinds;
  throw new InvalidArgumentError(`Use any of ${KINDS.join(',')}.`);
}

async function runRow(
  settings: RunSettings,
  title: string,
  kinds: readonly BrokerKind[],
): Promise<Result> {
  const startedAt = performance.now();
  const say = (line: string): void =>
    console.error(`${title}, ${Math.round((performance.now() - startedAt) / 1000)} s: ${line}`);
  say('starting servers');
  const [postgres, ...started] = await Promise.all([
    startPostgres(settings.cluster),
    ...kinds.map(async (kind) => [kind, await startBroker(kind, settings.cluster)] as const),
  ]);
  const brokers = new Map(started);
  try {
    return await run(settings, postgres, brokers, say);
  } finally {
    await Promise.all([postgres, ...brokers.values()].map((servers) => servers.close()));
  }
}

async function compare(flags: Flags): Promise<void> {
  const { seed, events, faults, brokers, migration, cluster } = flags;
  const { workers = cluster ? 2 : 3 } = flags;
  const settings = { seed, events, faults, workers, cluster };
  if (events < faults * MIN_EVENTS_PER_FAULT) {
    throw new Error(`--events must be at least ${MIN_EVENTS_PER_FAULT} times --faults`);
  }
  const rows = brokers.map((kind): [string, readonly BrokerKind[]] => [
    BROKERS[kind].title,
    [kind],
  ]);
  if (migration && !cluster && brokers.length > 1) rows.push(['All at once', brokers]);
  const replay = `${cluster ? '--cluster ' : ''}--seed ${seed} --events ${events} --faults ${faults} --workers ${workers} --brokers ${brokers}`;
  console.error(`Running with ${replay}`);

  const results = new Map<string, Result>();
  try {
    for (const [title, kinds] of rows) results.set(title, await runRow(settings, title, kinds));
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
        'then through all of them into one ledger. Exits 1 if an event is lost, applied twice or ' +
        'decided out of order, if an outcome is missing, or if the workers stall.',
    )
    .option(
      '--seed <n>',
      'fixes the events and faults',
      wholeNumber(0, MAX_SEED),
      randomInt(MAX_SEED),
    )
    .option('--events <n>', 'events in each row', wholeNumber(1, 100_000_000), 50_000)
    .option('--faults <n>', 'faults in each row', wholeNumber(0, 10_000), 12)
    .option(
      '--workers <n>',
      'workers for each broker (default: 3, or 2 with --cluster)',
      wholeNumber(1, 16),
    )
    .option('--cluster', 'three nodes a broker, a synchronous standby, and outcomes on', false)
    .option('--brokers <list>', 'which brokers, with commas', parseBrokers, KINDS)
    .option('--no-migration', 'leave out the row for all brokers at once, as --cluster does')
    .action(compare),
);
