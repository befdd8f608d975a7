import { oldestVersions, type Server, startServer, uniqueName, waitFor } from '@acklast/servers';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import {
  expectRefusal,
  formerPlain,
  manage,
  newFleet,
  newQueue,
  numbers,
  publish,
  subscribe,
  textsOf,
} from '../support.js';

let server: Server;
beforeAll(async () => {
  server = await startServer('amqp', { version: oldestVersions.amqp });
});
afterAll(() => server?.kill());

const api = (method: string, path: string, body?: object) =>
  manage(server.managementUrl, method, path, body);

/** Fills a queue as 0.1.0 did, which today's publisher refuses to do. */
async function fillFormerQueue(count: number) {
  const queue = await newQueue({ url: server.url });
  const { channel, name } = queue;
  await channel.assertQueue(name, { arguments: formerPlain });
  for (const text of numbers(count))
    channel.sendToQueue(name, Buffer.from(text), { headers: { key: text } });
  await channel.waitForConfirms();
  return queue;
}

test('a worker that stops with 20,000 in hand leaves them all, in order, to a standby', async () => {
  const { settings, ready } = await newQueue({ url: server.url });
  await publish(settings, numbers(30_000));
  const { join } = newFleet();
  const active = await join(settings);
  await active.take(20_000);
  const standby = await join(settings);
  await active.subscription.close();

  expect(textsOf(await standby.take(20_000))).toEqual(numbers(20_000));
  // Until its first acknowledgement, a worker may hold one more than its prefetch.
  await expect.poll(ready, { timeout: 30_000 }).toBeOneOf([9999, 10_000]);
});

test('a queue with a limit of -1 is refused, even with trust, and loses nothing', async () => {
  const { settings, ready } = await fillFormerQueue(10);
  const text = `x-delivery-limit of -1, with which RabbitMQ ${oldestVersions.amqp}`;
  await expectRefusal(subscribe(settings), text);
  await expectRefusal(subscribe({ ...settings, trustSource: true }), text);
  await expectRefusal(publish(settings, ['a']), text);

  await api('PUT', 'users/reader', { password: 'secret', tags: '' });
  await api('PUT', 'permissions/%2F/reader', { configure: '^$', read: '.*', write: '^$' });
  const url = server.url.replace('guest:guest', 'reader:secret');
  await expectRefusal(subscribe({ ...settings, url, trustSource: true }), text);
  expect(await ready()).toBe(10);
});

test('the steps in the manual move the messages of such a queue whole and in order', async () => {
  const [old, fresh] = [await fillFormerQueue(2500), await newQueue({ url: server.url })];
  await publish(fresh.settings, []);
  const definition = {
    'dead-letter-exchange': '',
    'dead-letter-routing-key': fresh.name,
    'dead-letter-strategy': 'at-least-once',
    overflow: 'reject-publish',
  };
  const policy = ['move', `^${old.name}$`, JSON.stringify(definition)];
  await server.exec('rabbitmqctl', 'set_policy', '--priority', '1000', ...policy);

  // What a request had in hand when it was cut off goes the same way.
  const client = await newQueue({ url: server.url });
  await client.channel.get(old.name);
  await client.channel.recover();
  await waitFor(async () => (await fresh.ready()) === 1);

  // RabbitMQ reorders more than 32 rejections at once.
  const request = { count: 25, ackmode: 'reject_requeue_false', encoding: 'auto', truncate: 1 };
  await waitFor(
    async () => (await api('POST', `queues/%2F/${old.name}/get`, request)).length === 0,
    { timeoutMs: 200_000 },
  );
  const moved = await (await subscribe(fresh.settings)).take(2500);
  expect(textsOf(moved)).toEqual(numbers(2500));
  expect(moved.map(({ key }) => key)).toEqual(numbers(2500));
});

test('a trusted classic queue is read, and a stream is refused', async () => {
  const [classic, stream] = [
    await newQueue({ url: server.url }),
    await newQueue({ url: server.url }),
  ];
  await classic.channel.assertQueue(classic.name);
  await stream.channel.assertQueue(stream.name, { arguments: { 'x-queue-type': 'stream' } });
  await publish(classic.settings, ['a']);
  const { take } = await subscribe({ ...classic.settings, trustSource: true, ordered: true });
  expect(textsOf(await take(1))).toEqual(['a']);
  await expectRefusal(subscribe({ ...stream.settings, trustSource: true }), 'is a stream');
});

test('queues that were made on 3.13 keep their messages on RabbitMQ 4', async () => {
  const [own, former] = [uniqueName('own'), uniqueName('former')];
  await publish({ url: server.url, name: own }, numbers(5));
  await api('PUT', `queues/%2F/${former}`, { durable: true, arguments: formerPlain });
  for (const payload of numbers(5)) {
    const message = { routing_key: former, payload, payload_encoding: 'string', properties: {} };
    await api('POST', 'exchanges/%2F/amq.default/publish', message);
  }

  const upgraded = await startServer('amqp');
  onTestFinished(() => upgraded.kill());
  await Promise.all([server.stop(), upgraded.kill()]);
  const folder = (await server.exec('pwd')).trim();
  await upgraded.exec('sh', '-ec', 'rm -r data; cp -R "$0/data" data', folder);
  await upgraded.start();

  for (const name of [own, former]) {
    // Past the 20 deliveries that RabbitMQ 4 allows by default.
    for (let round = 0; round < 22; round++) {
      const { subscription, take } = await subscribe({ url: upgraded.url, name, ordered: true });
      expect(textsOf(await take(5)), `${name}, round ${round}`).toEqual(numbers(5));
      await subscription.close();
    }
  }
});
