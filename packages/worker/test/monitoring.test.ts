import { readFileSync } from 'node:fs';
import { uniqueName, waitFor } from '@acklast/servers';
import { expect, test } from 'vitest';
import { fixture, folder, jsonLines, launch, publish, read, reserve, shop } from './support.js';

test('metrics and logs count each kind of result', async (context) => {
  const { send, start } = await shop(context);
  await send(reserve('a'), reserve('b'), reserve('a'), reserve('c', 99), reserve('b', 2), {});
  const worker = start('--outcomes', uniqueName('outcomes'));
  const metrics = await waitFor(async () => {
    const now = await worker.metrics();
    const done = now.acklast_batch_size_sum === 6 && now.acklast_outcomes_relayed_total === 3;
    return (
      done &&
      now.acklast_broker_lag === 0 &&
      now.acklast_outbox_backlog === 0 &&
      now.acklast_parked_messages === 2 &&
      now
    );
  });
  expect(metrics).toMatchObject({
    'acklast_events_total{result="applied"}': 2,
    'acklast_events_total{result="refused"}': 1,
    'acklast_events_total{result="duplicate"}': 1,
    'acklast_events_total{result="parked"}': 2,
    acklast_commit_duration_seconds_count: metrics.acklast_batch_size_count,
    acklast_ready: 1,
  });
  expect(metrics.acklast_commit_duration_seconds_sum).toBeGreaterThan(0);
  expect((await worker.get('/elsewhere')).status).toBe(404);

  const rules = readFileSync(new URL('../../../deploy/alerts.yml', import.meta.url), 'utf8');
  const served = Object.keys(metrics).map((series) => series.split('{')[0]);
  expect(served).toEqual(expect.arrayContaining([...new Set(rules.match(/acklast_\w+/g))]));

  const taken = new URL((await worker.logged(/^listening/)).url).host;
  expect((await start('--listen', taken).exited).stderr).toMatch(/EADDRINUSE.*--listen/);

  await worker.stop();
  expect(worker.logs(/^stopped/)).toMatchObject([
    { applied: 2, refused: 1, duplicates: 1, parked: 2, relayed: 3 },
  ]);
  expect(worker.logs(/parked/)).toMatchObject([{ reasons: { conflict: 1, invalid: 1 } }]);
  expect(worker.logs(/batch/)).toEqual([]);
});

test("a producer's trace reaches the worker's spans and the outcome", async (context) => {
  const { env, broker, send } = await shop(context);
  const [traceId, spanId] = ['ab'.repeat(16), 'cd'.repeat(8)];
  const trace = { traceparent: `00-${traceId}-${spanId}-01`, tracestate: 'shop=1' };
  await send(reserve('untraced'));
  await publish('nats', broker, [reserve('traced')], trace);
  const outcomes = uniqueName('outcomes');
  const file = folder(context)('spans');
  const worker = launch(
    context,
    'nats',
    ['--outcomes', outcomes, '--until-idle', '--batch-size', '1'],
    {
      ...env,
      NODE_OPTIONS: `--import ${fixture('telemetry.js')}`,
      SPANS_FILE: file,
    },
  );
  expect((await worker.exited).code).toBe(0);

  const spans = jsonLines(readFileSync(file, 'utf8'));
  const named = (name: string) => spans.filter((span) => span.name === name);
  const batches = named(`settle ${broker.name}`);
  expect(batches.map(({ attributes }) => attributes['acklast.applied'])).toEqual([1, 1]);
  expect(named(`process ${broker.name}`)).toMatchObject([
    { traceId, parent: { spanId }, links: [{ context: { spanId: batches[1].spanId } }] },
  ]);
  expect(named(`send ${outcomes}`)).not.toEqual([]);
  expect(await read('nats', { ...broker, name: outcomes }, 2)).toMatchObject([
    { eventId: 'untraced', trace: undefined },
    { eventId: 'traced', trace },
  ]);
});
