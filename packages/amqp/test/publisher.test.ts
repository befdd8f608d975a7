import { PartlyConfirmedError, SettingsError } from '@acklast/core';
import { managementUrl } from '@acklast/servers';
import { expect, onTestFinished, test } from 'vitest';
import {
  expectRefusal,
  manage,
  messagesOf,
  newQueue,
  numbers,
  proxyTo,
  publish,
  publisherOf,
  subscribe,
  textsOf,
} from './support.js';

const trace = {
  traceparent: '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01',
  tracestate: 'shop=1',
};

test('a message is persistent, with its ID, key and trace, and lends none to the next', async () => {
  const { settings, channel, name } = await newQueue();
  const key = 'a.b *\r\n🙂';
  const payload = Uint8Array.of(1, 0xff, 0, 2).subarray(1, 3);
  const full = { payload, key, id: 'id-1', trace };
  await publisherOf(settings).publish([full, full, { payload: '' }]);

  const stored = await channel.get(name, { noAck: true });
  expect(stored).toMatchObject({
    properties: { deliveryMode: 2, messageId: 'id-1', headers: { key, ...trace } },
  });
  expect(await (await subscribe(settings)).take(2)).toMatchObject([
    { payload: Buffer.of(0xff, 0), key, trace },
    { payload: Buffer.alloc(0), key: undefined, trace: undefined },
  ]);
});

test('a batch larger than the window is all stored, in order, when the call resolves', async () => {
  const { settings, ready } = await newQueue();
  await publish(settings, numbers(13_000));
  expect(await ready()).toBe(13_000);
  expect(textsOf(await (await subscribe(settings)).take(13_000))).toEqual(numbers(13_000));
});

test.each(['classic', 'quorum', 'stream'])('an existing %s queue is used', async (type) => {
  const { settings, channel, name, ready } = await newQueue();
  await channel.assertQueue(name, { arguments: { 'x-queue-type': type } });
  await publish({ ...settings, create: false }, ['a']);
  await expect.poll(ready, { timeout: 30_000 }).toBe(1);
});

test('an unroutable message is a failure, and the next call makes the queue again', async () => {
  const { settings, channel, name, ready } = await newQueue();
  const publisher = publisherOf(settings);
  await publisher.publish([]);
  await channel.deleteQueue(name);
  await expect(publisher.publish(messagesOf(['a']))).rejects.toThrow('no longer exists');
  await publisher.publish(messagesOf(['a']));
  expect(await ready()).toBe(1);
});

test('only what a full queue refuses is left to send again', async () => {
  const { settings, channel, name, ready } = await newQueue();
  await channel.assertQueue(name, { maxLength: 2, overflow: 'reject-publish' });
  const messages = messagesOf(numbers(5));
  const error = await publisherOf(settings)
    .publish(messages)
    .catch((thrown) => thrown);
  expect(error).toBeInstanceOf(PartlyConfirmedError);
  expect(error.message).toContain('refused a message');
  expect(error.unconfirmed).toEqual(messages.slice(2));
  expect(await ready()).toBe(2);
});

test('what went before a message that cannot be sent is not sent again', async () => {
  const { settings } = await newQueue();
  const messages = [{ payload: 'a' }, { payload: 'b', key: 'k'.repeat(70_000) }, { payload: 'c' }];
  await expect(publisherOf(settings).publish(messages)).rejects.toMatchObject({
    unconfirmed: messages.slice(1),
  });
});

test.each([
  { 'x-max-length': 2 },
  { 'x-max-length-bytes': 2, 'x-overflow': 'drop-head', 'x-dead-letter-exchange': '' },
  { 'x-queue-type': 'quorum', 'x-max-length': 2, 'x-message-ttl': 600_000 },
  { 'x-queue-type': 'quorum', 'x-max-length': 2, 'x-overflow': 'reject-publish-dlx' },
])('a queue that makes room by dropping is refused: %j', async (declared) => {
  const { settings, channel, name } = await newQueue();
  await channel.assertQueue(name, { arguments: declared });
  await expectRefusal(publish(settings, numbers(5)), 'x-overflow is reject-publish');
});

test('a policy that caps a created queue makes it refuse, and not drop', async () => {
  const { settings, name } = await newQueue();
  const [api, path] = [await managementUrl(), `policies/%2F/${name}`];
  await manage(api, 'PUT', path, { pattern: `^${name}$`, definition: { 'max-length': 2 } });
  onTestFinished(() => manage(api, 'DELETE', path));
  const publisher = publisherOf(settings);
  const fill = async () => {
    for (const message of messagesOf(numbers(100))) await publisher.publish([message]);
  };
  await expect(fill()).rejects.toThrow('refused a message');
  expect(textsOf(await (await subscribe(settings)).take(2))).toEqual(['0', '1']);
});

test('the name of an exchange is refused, unless a queue has it too', async () => {
  const { settings, channel, name, ready } = await newQueue();
  await channel.assertExchange(name, 'fanout');
  onTestFinished(async () => void (await channel.deleteExchange(name)));
  await expectRefusal(publish(settings, ['a']), 'is an exchange');
  await expectRefusal(subscribe(settings), 'is an exchange');

  await channel.assertQueue(name);
  await publish(settings, ['a']);
  expect(await ready()).toBe(1);
});

test('a message past the limits is a failure that names them', async () => {
  const { settings } = await newQueue();
  const publisher = publisherOf(settings);
  const key = 'k'.repeat(70_000);
  await expect(publisher.publish([{ payload: 'a', key }])).rejects.toThrow('at most 16384 bytes');
  const payload = Buffer.alloc(17 * 1024 * 1024);
  await expect(publisher.publish([{ payload }])).rejects.toThrow('larger than configured max');
});

test('a connection lost before the confirmation is a failure', async () => {
  const { settings, ready } = await newQueue();
  const proxy = await proxyTo(settings.url);
  const publisher = publisherOf({ ...settings, url: proxy.url });
  await publisher.publish([]);
  proxy.silence();
  const publishing = publisher.publish(messagesOf(['a']));
  proxy.cut();
  await expect(publishing).rejects.toThrow(/close|ECONNRESET|EPIPE/);
  expect(await ready()).toBe(0);
});

test('a connection lost between calls is replaced', async () => {
  const { settings, ready } = await newQueue();
  const proxy = await proxyTo(settings.url);
  const publisher = publisherOf({ ...settings, url: proxy.url });
  await publisher.publish([]);
  proxy.cut();
  // After these round trips, the publisher's socket has had its turn to see the cut.
  expect([await ready(), await ready()]).toEqual([0, 0]);
  await publisher.publish(messagesOf(['a']));
  expect(await ready()).toBe(1);
});

test('a missing queue is not created when that is turned off', async () => {
  const { settings } = await newQueue();
  await expect(publish({ ...settings, create: false }, [])).rejects.toThrow(SettingsError);
});
