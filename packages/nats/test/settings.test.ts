import { SettingsError } from '@acklast/core';
import { service } from '@acklast/servers';
import { describe, expect, test } from 'vitest';
import { natsAdapter, natsPublisher } from '../src/index.js';
import { group, subjectOn, take, texts } from './support.js';

const url = await service('nats');
const refusal = (text: string) => ({
  name: 'SettingsError',
  message: expect.stringContaining(text),
});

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

  test('order is refused on a durable that is not pinned', async (t) => {
    const nats = await subjectOn(url, t);
    await nats.open();
    await expect(nats.open({ ordered: true })).rejects.toMatchObject(refusal('pinned_client'));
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
  ] as const)('a stream with %j is refused unless trusted', async ([config, setting], t) => {
    const nats = await subjectOn(url, t);
    await nats.addStream(config);
    const refused = refusal(`the stream ${nats.name} has ${setting}`);
    await expect(nats.open()).rejects.toMatchObject(refused);
    await expect(nats.send(['x'])).rejects.toMatchObject(refused);
    await nats.send(['x'], { trustSource: true });
    expect(texts(await take(await nats.open({ trustSource: true }), 1))).toEqual(['x']);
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
  { prefetch: 0 },
  { prefetch: Number.POSITIVE_INFINITY },
  { leaseMs: 1 },
  { credentials: 'not a credentials file' },
  { tls: { cert: 'not a certificate', key: 'not a key' } },
])('%j is refused before any connection', (settings) => {
  expect(() => natsAdapter.source({ url, name: 'orders', ...settings })).toThrow(SettingsError);
});

test('a publisher takes no wildcard', () => {
  expect(() => natsPublisher({ url, name: 'orders.*' })).toThrow('without wildcards');
});
