import { readFileSync } from 'node:fs';
import { amqpAdapter } from '@acklast/amqp';
import { kafkaAdapter } from '@acklast/kafka';
import { STOCK } from '@acklast/ledger/runtime';
import { natsAdapter } from '@acklast/nats';
import { getDestination, setDestination } from '@acklast/postgres';
import { service, startServer, uniqueName, waitFor } from '@acklast/servers';
import { expect, test } from 'vitest';
import { takesUrl } from '../src/settings/broker.js';
import { isOnBroker } from '../src/settings/destination.js';
import { folder, jsonLines, launch, read, reserve, shop } from './support.js';

test('the destination is remembered, defended, and followed when it changes', async (context) => {
  const { start, send, broker, database } = await shop(context);
  const [first, second] = [uniqueName('first'), uniqueName('second')];
  expect((await start('--outcomes', first, '--until-idle').exited).code).toBe(0);

  const other = await start('--outcomes', second).exited;
  expect(other.stderr).toMatch(new RegExp(`^error: .*${first}.*acklast outcomes set.*\n$`));
  expect(other.code).toBe(1);
  expect((await start('--source', first).exited).stderr).toMatch(/own source/);

  const worker = start();
  await send(reserve('a'));
  expect(await read('nats', { ...broker, name: first }, 1)).toMatchObject([
    { eventId: 'a', outcome: 'applied' },
  ]);
  await waitFor(async () => (await worker.metrics()).acklast_outbox_backlog === 0);
  await setDestination(database, STOCK, natsAdapter.destination(broker.url, second));
  await send(reserve('b', 99));
  expect(await read('nats', { ...broker, name: second }, 1)).toMatchObject([
    { eventId: 'b', outcome: 'refused' },
  ]);
});

test('outcomes go to another kind of broker, whose login is not stored', async (context) => {
  const { env, start, send, database, tea } = await shop(context);
  const amqp = { url: await service('amqp'), name: uniqueName('outcomes') };
  const run = (...args: string[]) =>
    launch(context, 'any', ['--outcomes-broker', amqp.url, '--until-idle', ...args], env).exited;
  expect((await run('--outcomes', amqp.name)).code).toBe(0);
  expect(await getDestination(database, STOCK)).toEqual({
    broker: `amqp://${new URL(amqp.url).host}`,
    name: amqp.name,
  });

  const unable = start();
  await send(reserve('a'));
  await waitFor(async () => (await unable.metrics()).acklast_outbox_age_seconds > 1);
  expect((await unable.metrics()).acklast_outbox_backlog).toBe(1);
  expect((await unable.stop()).code).toBe(0);
  expect(unable.logs(/cannot relay/)).toHaveLength(1);
  expect(await tea()).toBe(9);

  expect((await run()).code).toBe(0);
  expect(await read('amqp', amqp, 1)).toMatchObject([{ eventId: 'a' }]);
});

test('a destination that is down delays outcomes, and stops nothing else', async (context) => {
  const nats = await startServer('nats');
  context.onTestFinished(() => nats.kill());
  await nats.stop();
  const { start, send, tea } = await shop(context);
  const worker = start('--outcomes', 'results', '--outcomes-broker', nats.url);
  await send(reserve('a'));
  await waitFor(async () => (await tea()) === 9);
  await worker.logged(/stay in the outbox/);
  await worker.readiness(200);

  await nats.start();
  expect(await read('nats', { url: nats.url, name: 'results' }, 1)).toMatchObject([
    { eventId: 'a' },
  ]);
});

test('for a file, the name is a path', async (context) => {
  const { url } = await shop(context);
  const file = folder(context);
  const orders = file('orders.jsonl', `${JSON.stringify(reserve('a'))}\n`);
  const env = { DATABASE_URL: url, BROKER_URL: `file:${orders}`, ACKLAST_UNTIL_IDLE: 'true' };
  const run = (outcomes: string) => launch(context, 'any', ['--outcomes', outcomes], env).exited;
  expect((await run(orders)).stderr).toMatch(/own source/);
  expect((await run(file('outcomes.jsonl'))).code).toBe(0);
  expect(jsonLines(readFileSync(file('outcomes.jsonl'), 'utf8'))).toMatchObject([{ eventId: 'a' }]);
});

test.for([
  ['kafka://a:9092,b:9092', 'kafkas://user:secret@B,c', true],
  ['kafka://a:9092', 'kafka://a:9093', false],
  ['amqp://a', 'amqp://a:5672/%2F', true],
  ['amqp://a/shop', 'amqp://a/test', false],
  ['nats://localhost', 'tls://127.0.0.1:4222', true],
  ['nats://a:1', 'kafka://a:1', false],
] as const)('%s and %s are one broker: %s', ([a, b, same]) => {
  const adapter = [kafkaAdapter, amqpAdapter, natsAdapter].find((each) => takesUrl(each, a));
  expect(isOnBroker({ broker: b }, { adapter, settings: { url: a } })).toBe(same);
});
