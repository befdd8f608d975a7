import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { SettingsError } from '@acklast/core';
import { service } from '@acklast/servers';
import { describe, expect, type TestContext, test } from 'vitest';
import { natsAdapter, natsPublisher } from '../src/index.js';
import { group, refusal, subjectOn, take, texts } from './support.js';

const url = await service('nats');

describe.concurrent('what exists already', () => {
  test.for([
    [{ ack_policy: 'all' }, 'ack_policy all'],
    [{ ack_policy: 'none' }, 'ack_policy none'],
    [{ max_deliver: 5 }, 'max_deliver 5'],
    [{ max_ack_pending: -1 }, 'an unlimited max_ack_pending'],
    [{ deliver_subject: 'pushed' }, 'a deliver_subject'],
    [{ headers_only: true }, 'headers_only'],
    [{ inactive_threshold: 600e9 }, 'an inactive_threshold'],
    [{ mem_storage: true }, 'mem_storage'],
    [{ filter_subject: 'elsewhere' }, 'filter_subject elsewhere'],
  ] as const)('a durable with %j is refused by name', async ([config, setting], t) => {
    const nats = await subjectOn(url, t);
    await nats.addStream();
    await nats.addDurable(config);
    await expect(nats.open()).rejects.toMatchObject(
      refusal(`the consumer ${group} on stream ${nats.name} has ${setting}`),
    );
  });

  test("an unfiltered durable is refused if it would read others' subjects", async (t) => {
    const nats = await subjectOn(url, t);
    await nats.addStream({ subjects: [nats.name, `${nats.name}.other`] });
    await nats.addDurable();
    await expect(nats.open()).rejects.toMatchObject(refusal('filter_subject >'));
  });

  test.for([
    [{ storage: 'memory' }, 'storage memory'],
    [{ persist_mode: 'async' }, 'persist_mode async'],
    [{ discard: 'new', max_msgs_per_subject: 5 }, 'discard new, yet evicts unread messages'],
  ] as const)('a stream with %j is refused unless trusted', async ([config, setting], t) => {
    const nats = await subjectOn(url, t);
    await nats.addStream(config);
    const refused = refusal(`the stream ${nats.name} has ${setting}`);
    await expect(nats.open()).rejects.toMatchObject(refused);
    await expect(nats.send(['x'])).rejects.toMatchObject(refused);
    await nats.send(['x'], { trustSource: true });
    expect(texts(await take(await nats.open({ trustSource: true }), 1))).toEqual(['x']);
  });

  test('a limit for each subject is safe with discard_new_per_subject', async (t) => {
    const nats = await subjectOn(url, t);
    await nats.addStream({
      discard: 'new',
      max_msgs_per_subject: 1,
      discard_new_per_subject: true,
    });
    await expect(nats.send(['kept', 'refused'])).rejects.toThrow('per subject exceeded');
    expect(texts(await take(await nats.open(), 1))).toEqual(['kept']);
    expect(nats.warnings).toEqual([]);
  });

  test('a stream that would hide some of the subject is refused', async (t) => {
    const nats = await subjectOn(url, t);
    const name = `${nats.name}.a`;
    await nats.addStream({ subjects: [name], subject_transform: { src: name, dest: 'moved' } });
    await expect(nats.open({ name })).rejects.toMatchObject(refusal('subject_transform'));
    await expect(nats.open({ name: `${nats.name}.*` })).rejects.toMatchObject(refusal('only part'));
  });

  test('a work queue takes one group only', async (t) => {
    const nats = await subjectOn(url, t);
    await nats.addStream({ retention: 'workqueue' });
    await nats.open();
    await expect(nats.open({ group: 'second' })).rejects.toMatchObject(refusal('workqueue'));
  });

  test('nothing is created when that is not allowed', async (t) => {
    const nats = await subjectOn(url, t);
    await expect(nats.open({ create: false })).rejects.toMatchObject(refusal('no stream covers'));
    await nats.addStream();
    await expect(nats.open({ create: false })).rejects.toMatchObject(refusal('does not exist'));
  });
});

test.for([
  { name: 'two words' },
  { name: 'a\r\nb' },
  { name: 'a..b' },
  { name: '>.a' },
  { name: '' },
  { url: 'amqp://127.0.0.1' },
  { url: 'nats://127.0.0.1/subject' },
  { url: 'nats://127.0.0.1?tls=true' },
  { url: 'nats://127.0.0.1#tls' },
  { from: 'newest' as 'latest' },
  { prefetch: 0 },
  { prefetch: Number.POSITIVE_INFINITY },
  { leaseMs: 1 },
  { credentials: 'not a credentials file' },
  { tls: { cert: 'not a certificate', key: 'not a key' } },
])('%j is refused before any connection', (settings) => {
  expect(() => natsAdapter.source({ url, name: 'orders', ...settings })).toThrow(SettingsError);
});

/** A server that only greets, and answers pings. */
async function greeter(info: object, { onTestFinished }: TestContext) {
  const server = createServer((socket) => {
    socket.on('error', () => undefined).write(`INFO ${JSON.stringify(info)}\r\n`);
    socket.on('data', (data) => data.includes('PING') && socket.write('PONG\r\n'));
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return `nats://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

test.for([
  { version: '2.9.25' },
  { version: '2.10.17', cluster: 'c' },
  { version: '2.10.25', cluster: 'c' },
])('a server that says %j is refused by name', async (info, t) => {
  const publisher = natsPublisher({ url: await greeter(info, t), name: 'orders' });
  await expect(publisher.publish([])).rejects.toMatchObject(refusal(`NATS ${info.version} `));
});

test('a publisher takes no wildcard', () => {
  expect(() => natsPublisher({ url, name: 'orders.*' })).toThrow('without wildcards');
});
