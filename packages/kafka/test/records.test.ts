import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import { kafkaJava, waitFor } from '@acklast/servers';
import type { KafkaMessage } from 'kafkajs';
import { compressSync } from 'snappy';
import { describe, expect, onTestFinished, test } from 'vitest';
import { kafkaPublisher } from '../src/index.js';
import { partitionFor } from '../src/publisher/partitioner.js';
import { Producer } from '../src/publisher/producer.js';
import { type KafkaDelivery, splitBatches } from '../src/records/batch-reader.js';
import { BatchWriter } from '../src/records/batch-writer.js';
import { decompress } from '../src/records/codecs.js';
import { bareClient } from './internals.js';
import { numbered, publish, sharedBroker, subscribe, text } from './support.js';

const { url, kafka, admin, newTopic, producer } = await sharedBroker();
const trace = { traceparent: `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`, tracestate: 'shop=1' };

describe('reading', () => {
  test.each(['gzip', 'snappy', 'lz4', 'zstd'])(
    "Java's %s batches decode, and Java partitions keys as the publisher does",
    async (codec) => {
      const topic = newTopic(3);
      const consumer = await subscribe(topic);
      const keys = numbered(3000).map((key, index) => key + 'é€'.repeat(index % 4));
      const valueFor = (key: unknown) => `${key} `.repeat(20);
      const { java, classpath } = await kafkaJava();
      const sending = promisify(execFile)(java, [
        ...['-XX:TieredStopAtLevel=1', '-cp', classpath, 'org.apache.kafka.tools.ConsoleProducer'],
        ...['--bootstrap-server', new URL(url).host, '--topic', topic.name],
        ...['--compression-codec', codec, '--batch-size', '500000', '--property', 'parse.key=true'],
      ]);
      sending.child.stdin?.end(keys.map((key) => `${key}\t${valueFor(key)}\n`).join(''));
      await sending;

      const deliveries = (await consumer.take(keys.length)) as KafkaDelivery[];
      expect(deliveries.map(({ key }) => key).toSorted()).toEqual(keys.toSorted());
      expect(deliveries.map(text)).toEqual(deliveries.map(({ key }) => valueFor(key)));
      expect(deliveries.map(({ partition }) => partition)).toEqual(
        deliveries.map(({ key }) => partitionFor(key ?? '', 3)),
      );
    },
  );

  test('snappy without framing decodes', () => {
    expect(decompress(2, compressSync('bare block')).toString()).toBe('bare block');
  });

  test('absent and empty fields differ, and trace context is found among other headers', async () => {
    const topic = newTopic();
    const consumer = await subscribe(topic);
    const headers = { tenant: 'a', '': 'b', ...trace, other: '' };
    const messages = [
      { value: null, timestamp: '1' },
      { key: '', value: '', timestamp: '2000000000', headers },
    ];
    await (await producer()).send({ topic: topic.name, messages });
    expect(await consumer.take(2)).toMatchObject([
      { key: null, payload: null, trace: undefined },
      { key: '', payload: Buffer.alloc(0), trace },
    ]);
  });

  test('one batch may hold 150,000 records', async () => {
    const topic = newTopic();
    const consumer = await subscribe(topic);
    // kafkajs's producer takes minutes to build such a batch.
    const oneBatch = new Producer((await bareClient(topic)).topic, 2e6, new Map());
    await oneBatch.publish(Array(150_000).fill({ payload: 'x' }));
    for (let step = 0; step < 3; step++) await consumer.settle(50_000);
    expect(await consumer.subscription.backlog()).toBe(0);
  });

  test('a batch cut short is left for the next fetch, and a damaged one is refused', () => {
    const { bytes } = new BatchWriter().encode([{ payload: 'intact' }], 0, 1000);
    const split = (batches: Buffer) => splitBatches({ aborted: [], batches });
    for (let length = 0; length < bytes.length; length++) {
      expect(split(Buffer.concat([bytes, bytes.subarray(0, length)]))).toHaveLength(1);
    }
    const intact = Buffer.from(bytes);
    bytes.write('broken', bytes.indexOf('intact'));
    expect(split(Buffer.concat([intact, bytes, intact]))).toHaveLength(1);
    expect(() => split(bytes)).toThrow('checksum');
  });
});

describe('publishing', () => {
  test('another client reads the key, the ID and the trace context', async () => {
    const topic = newTopic();
    await publish(topic, [
      { key: 'größe', payload: '€', id: 'id-1', trace },
      { payload: new Uint8Array([0, 255]) },
    ]);
    const other = kafka.consumer({ groupId: topic.name, maxWaitTimeInMs: 100 });
    onTestFinished(() => other.disconnect());
    const read: KafkaMessage[] = [];
    await other.subscribe({ topic: topic.name, fromBeginning: true });
    await other.run({ eachMessage: async ({ message }) => void read.push(message) });
    await waitFor(() => read.length === 2);
    expect(read.map(({ key, value, headers }) => ({ key, value, headers }))).toEqual([
      {
        key: Buffer.from('größe'),
        value: Buffer.from('€'),
        headers: {
          'message-id': Buffer.from('id-1'),
          traceparent: Buffer.from(trace.traceparent),
          tracestate: Buffer.from(trace.tracestate),
        },
      },
      { key: null, value: Buffer.from([0, 255]), headers: {} },
    ]);
  });

  test('each key keeps its order across many batches and requests', async () => {
    const topic = newTopic(4);
    const messages = numbered(30_000).map((id, index) => ({
      key: `sku-${index % 7}`,
      payload: id.padEnd(index % 400),
    }));
    await publish(topic, messages);
    const deliveries = await (await subscribe(topic)).take(messages.length);
    for (const key of numbered(7, 'sku-')) {
      expect(deliveries.filter((each) => each.key === key).map(text)).toEqual(
        messages.filter((each) => each.key === key).map(({ payload }) => payload),
      );
    }
  });

  test('a created topic keeps everything and takes 1 MiB messages', async () => {
    const topic = newTopic();
    const message = { key: 'k'.repeat(2000), payload: randomBytes(1024 * 1024), id: 'id', trace };
    await publish(topic, [message, message, message]);
    const deliveries = await (await subscribe(topic)).take(3);
    expect(deliveries.map(({ payload }) => payload && message.payload.compare(payload))).toEqual([
      0, 0, 0,
    ]);
    const configNames = ['retention.ms'];
    const { resources } = await admin.describeConfigs({
      resources: [{ type: 2, name: topic.name, configNames }],
      includeSynonyms: false,
    });
    expect(resources[0]?.configEntries[0]?.configValue).toBe('-1');
  });

  test("batches fit the topic's limit, and nothing overtakes a refused message", async () => {
    const topic = newTopic();
    const configEntries = [{ name: 'max.message.bytes', value: '2000' }];
    const topics = [{ topic: topic.name, numPartitions: 1, configEntries }];
    await admin.createTopics({ topics, waitForLeaders: false });
    const publisher = kafkaPublisher(topic);
    onTestFinished(() => publisher.close());
    const send = (payloads: string[]) =>
      publisher.publish(payloads.map((payload) => ({ key: 'k', payload })));

    await send(numbered(1000));
    await expect(send(['x'.repeat(3000), 'behind it'])).rejects.toThrow('max.message.bytes');
    await send(['last']);
    expect(await (await subscribe(topic)).settle(1001)).toEqual([...numbered(1000), 'last']);
  });
});
