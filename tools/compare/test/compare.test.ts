import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { connectDatabase, stockInbox } from '@acklast/postgres';
import { service } from '@acklast/servers';
import { expect, onTestFinished, test } from 'vitest';
import { planFaults } from '../src/faults.js';
import { Ledger } from '../src/ledger.js';
import { Random } from '../src/random.js';
import { checkResults } from '../src/report.js';
import type { Result } from '../src/run.js';
import { type Slice, Workload } from '../src/workload.js';

const main = fileURLToPath(new URL('../dist/main.js', import.meta.url));
const compare = (flags: string) => promisify(execFile)('node', [main, ...flags.split(' ')]);

test('prints a row for a run under faults', { timeout: 300_000 }, async () => {
  const { stdout } = await compare('--brokers nats --events 3000 --faults 5 --workers 2 --seed 1');
  const [head = [], , row = []] = stdout.split('\n').map((line) => line.split(/ *\| */));
  expect(Object.fromEntries(head.map((title, index) => [title, row[index]]))).toMatchObject({
    Broker: 'JetStream',
    Events: '3,000',
    Faults: '5',
    Kills: '2',
    Lost: '0',
    'Applied twice': '0',
  });
});

test('refuses an unknown broker', async () => {
  await expect(compare('--brokers nats,sqs')).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Use any of kafka,amqp,nats'),
  });
});

test('a seed fixes the events and the faults, and 100 faults have every kind', () => {
  const plan = (seed: number) => ({
    slice: new Workload(seed, 100).next(100),
    faults: planFaults(new Random(seed), 100),
  });
  expect(plan(1)).toEqual(plan(1));
  expect(plan(1).slice).not.toEqual(plan(2).slice);
  expect(plan(1).faults).not.toEqual(plan(2).faults);
  expect(new Set(plan(1).faults.map(({ kind }) => kind)).size).toBe(7);
});

test('counts lost and doubled events, and fails on them', async () => {
  const workload = new Workload(1, 30);
  const ledger = await Ledger.create(await service('postgres'), workload);
  const database = connectDatabase({ url: ledger.url });
  onTestFinished(() => database.close().then(() => ledger.close()));
  const inbox = stockInbox(database);
  async function apply({ messages }: Slice) {
    const deliveries = messages.map(({ payload }) => ({ payload: Buffer.from(payload) }));
    await inbox.settle(await inbox.decode(deliveries));
  }

  const doubled = workload.next(20);
  await apply(doubled);
  expect(await ledger.tally(workload)).toEqual({ lost: 0, appliedTwice: 0, wrongBalances: 0 });

  await database.withConnection(({ query }) => query('DELETE FROM acklast.markers'));
  await apply(doubled);
  workload.next(10);
  const tally = await ledger.tally(workload);
  expect(tally).toEqual({ lost: 10, appliedTwice: 20, wrongBalances: workload.debits.size });
  expect(() => checkResults(new Map([['Kafka', tally as Result]]))).toThrow(
    'Kafka: 10 lost, 20 applied twice',
  );
});
