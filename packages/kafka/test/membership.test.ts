import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { kafkaJava, waitFor } from '@acklast/servers';
import kafkajs from 'kafkajs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Link } from '../src/protocol/link.js';
import { bareClient } from './internals.js';
import { numbered, publish, sharedBroker, subscribe } from './support.js';

const { url, kafka, admin, newTopic, deleteTopic, members } = await sharedBroker();
const { host } = new URL(url);
const describeGroup = async (name: string) => (await admin.describeGroups([name])).groups[0];
const refused = { name: 'SettingsError', message: expect.stringContaining('is not acklast') };

async function startKafkajs(name: string, client = kafka, options = {}) {
  const consumer = client.consumer({ groupId: name, maxWaitTimeInMs: 100, ...options });
  onTestFinished(() => consumer.disconnect());
  const crashes: string[] = [];
  consumer.on(consumer.events.CRASH, ({ payload }) => crashes.push(payload.error.message));
  await consumer.subscribe({ topic: name, fromBeginning: true });
  await consumer.run({ eachMessage: async () => undefined });
  return { consumer, crashes };
}

/** Java's console consumer on Kafka 4's protocol, in which the broker assigns. */
async function startJava(name: string) {
  const { java, classpath } = await kafkaJava();
  const child = spawn(java, [
    ...['-XX:TieredStopAtLevel=1', '-cp', classpath],
    ...['org.apache.kafka.tools.consumer.ConsoleConsumer', '--from-beginning'],
    ...['--bootstrap-server', host, '--topic', name, '--group', name],
    ...['--consumer-property', 'group.protocol=consumer'],
  ]);
  const ended = once(child, 'close');
  onTestFinished(async () => void (child.kill('SIGKILL') && (await ended)));
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  return () => output;
}

describe('another consumer', () => {
  test('cannot join the workers and take a share', async () => {
    const topic = newTopic(2);
    const consumer = await subscribe(topic);
    const { crashes } = await startKafkajs(topic.name);
    expect(crashes).toEqual([expect.stringContaining('incompatible')]);
    const output = await startJava(topic.name);
    await waitFor(() => output().includes('Cannot upgrade classic group'));
    await publish(topic, numbered(1000));
    expect(await consumer.settle(1000)).toHaveLength(1000);
  });

  test('that has the group makes a worker refuse to start', async () => {
    const topic = newTopic(2);
    await publish(topic, []);
    await startKafkajs(topic.name);
    await expect(subscribe(topic)).rejects.toMatchObject(refused);
  });

  test("on Kafka 4's protocol does too", async () => {
    const topic = newTopic(2);
    await publish(topic, ['theirs']);
    const output = await startJava(topic.name);
    await waitFor(() => output().includes('theirs'));
    await expect(subscribe(topic)).rejects.toMatchObject(refused);
  });

  test('is let in if it is an earlier acklast, and only until that has gone', async () => {
    const topic = newTopic(2);
    await publish(topic, []);
    const logLevel = kafkajs.logLevel.NOTHING;
    const client = new kafkajs.Kafka({ brokers: [host], clientId: 'acklast', logLevel });
    const range: kafkajs.PartitionAssigner = (parts) => {
      const assigner = kafkajs.PartitionAssigners.roundRobin(parts);
      return { ...assigner, name: 'range' };
    };
    const options = { partitionAssigners: [range], heartbeatInterval: 200 };
    const earlier = await startKafkajs(topic.name, client, options);
    await subscribe(topic);
    expect(await members(topic.name)).toHaveLength(2);

    await earlier.consumer.disconnect();
    await waitFor(async () => (await describeGroup(topic.name))?.protocol === 'acklast');
    const { crashes } = await startKafkajs(topic.name, kafka, options);
    expect(crashes).toEqual([expect.stringContaining('incompatible')]);
  });
});

describe('a join that waits for a slow member', () => {
  async function behindSlowMember() {
    const topic = { ...newTopic(), leaseMs: 60_000 };
    const slow = (await bareClient(topic)).group;
    await slow.join(() => undefined);
    const opening = subscribe(topic);
    opening.catch(() => undefined);
    await waitFor(async () => (await describeGroup(topic.name))?.members.length === 2);
    return { topic, slow, opening };
  }

  test('leaves no member behind if it fails', async () => {
    const { topic, opening } = await behindSlowMember();
    await deleteTopic(topic.name);
    await expect(opening).rejects.toThrow('no longer exists');
    expect((await describeGroup(topic.name))?.members).toHaveLength(1);
  });

  test('outlasts its request, and keeps its place', async () => {
    const { topic, slow, opening } = await behindSlowMember();
    const waiting = (await describeGroup(topic.name))?.members.map(({ memberId }) => memberId);
    const sent = vi.spyOn(Link.prototype, 'send');
    onTestFinished(() => sent.mockRestore());
    await waitFor(() => sent.mock.calls.some(([api]) => api.name === 'JoinGroup'));
    await slow.leave();
    await opening;
    const [member, ...others] = await members(topic.name);
    expect(others).toEqual([]);
    expect(waiting).toContain(member);
  });
});
