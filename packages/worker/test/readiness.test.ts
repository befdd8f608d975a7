import { startServer, waitFor } from '@acklast/servers';
import { test } from 'vitest';
import { reserve, shop } from './support.js';

test.concurrent('an idle worker notices a silent or stopped database, and recovers', async (context) => {
  const postgres = await startServer('postgres');
  context.onTestFinished(() => postgres.kill());
  const { start, send, tea } = await shop(context, { postgres: postgres.url });
  const worker = start();
  await worker.readiness(200);

  await postgres.pause();
  await worker.readiness(503, /^database: no answer/);
  const during = await worker.metrics();
  context.expect(during.acklast_ready).toBe(0);
  context.expect(during).not.toHaveProperty('acklast_parked_messages');
  await postgres.resume();
  await worker.readiness(200);

  await postgres.stop();
  await send(reserve('a'));
  await worker.readiness(503, /^database: .*ECONNREFUSED/);
  await postgres.start();
  await worker.readiness(200);
  await waitFor(async () => (await tea()) === 9);
  const faults = (await worker.metrics())['acklast_faults_total{part="database"}'];
  context.expect(worker.logs(/database is unavailable/).length).toBeLessThan(faults / 2);
});

test.concurrent('a broker that is away at the start, or goes silent, is waited for', async (context) => {
  const nats = await startServer('nats');
  context.onTestFinished(() => nats.kill());
  const { start, send, tea } = await shop(context, { nats: nats.url });
  await nats.stop();
  const worker = start();
  await worker.readiness(503, /^broker: .*refused/i);
  await nats.start();
  await worker.readiness(200);

  await nats.pause();
  await worker.readiness(503, /^broker: /);
  await nats.resume();
  await worker.readiness(200);
  await send(reserve('a'));
  await waitFor(async () => (await tea()) === 9);
});

test.concurrent('a transaction that is stuck behind a lock is reported', async (context) => {
  const { start, send, tea, lockTea } = await shop(context);
  const worker = start();
  await worker.readiness(200);
  const unlock = await lockTea();
  await send(reserve('a'));
  await worker.readiness(503, /no transaction has committed/);
  await unlock();
  await worker.readiness(200);
  context.expect(await tea()).toBe(9);
});

test.concurrent('an event that waits for stock is named, with the way to unblock it', async (context) => {
  const { start, send, tea, addTea } = await shop(context);
  await send(reserve('big', 11), reserve('small'));
  const worker = start('--on-refusal', 'wait');
  await worker.readiness(503, /event "big" blocks/);
  context
    .expect(await worker.metrics())
    .toMatchObject({ acklast_blocked: 1, acklast_broker_lag: 2 });
  context.expect(await worker.logged(/blocks/)).toMatchObject({
    eventId: 'big',
    fix: context.expect.stringContaining('acklast stock import'),
  });
  await addTea(2);
  await worker.readiness(200);
  await waitFor(async () => (await tea()) === 0);
});
