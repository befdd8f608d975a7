import { PartlyConfirmedError } from '@acklast/core';
import { uniqueName, waitFor } from '@acklast/servers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { kafkaPublisher, kafkaSource } from '../../src/index.js';
import { partitionFor } from '../../src/publisher/partitioner.js';
import { memoryRoster, numbered, publish, subscribe, text } from '../support.js';
import { describePartitions, threeBrokers } from './rig.js';
import { startTraffic, stubbornPublisher } from './traffic.js';

const { cluster, nodes, toController, withAdmin, topicOn, members, coordinator } =
  await threeBrokers();
const [a, b, c] = nodes;
const everywhere = [
  [0, 1, 2],
  [1, 2, 0],
  [2, 0, 1],
];
/** The keys that go to the first and the second of two partitions. */
const [FIRST, SECOND] = ['a', 'd'];
const keyed = (key: string, payloads: string[]) => payloads.map((payload) => ({ key, payload }));

describe('a worker stays in its group, and loses and reorders nothing', () => {
  test('through a reassignment and a rolling restart, with one broker in its URL', async () => {
    const topic = await topicOn(everywhere);
    const traffic = await startTraffic({ ...topic, url: a.url });
    await traffic.flows();
    const before = await members(topic.name);

    const partitionAssignment = [{ partition: 0, replicas: [1, 2] }];
    const reassign = () =>
      withAdmin((admin) =>
        admin.alterPartitionReassignments({ topics: [{ topic: topic.name, partitionAssignment }] }),
      );
    await reassign();
    await traffic.flows();
    partitionAssignment[0]?.replicas.push(0);
    await reassign();
    for (const node of nodes) {
      await cluster.healthy();
      await node.stop();
      await traffic.flows();
      await node.start();
    }
    await traffic.finish();
    expect(await members(topic.name)).toEqual(before);
  });

  test('when its coordinator, which also leads, freezes', async () => {
    const topic = { ...(await topicOn(everywhere)), leaseMs: 30_000 };
    const traffic = await startTraffic(topic);
    await traffic.flows();
    const before = await members(topic.name);
    const frozen = await coordinator(topic.name);
    await frozen.pause();
    await traffic.flows();
    await traffic.finish();
    await frozen.resume();
    await cluster.healthy();
    expect(await members(topic.name)).toEqual(before);
  });
});

test('a deposed leader that still answers is left for the new one', async () => {
  const topic = await topicOn([[0, 1, 2]]);
  const consumer = await subscribe({ ...topic, url: a.url });
  await stubbornPublisher(topic)([{ payload: 'before' }]);
  expect(await consumer.settle(1)).toEqual(['before']);

  toController.cutBroker(0);
  const leaderSeenBy = async (url: string) =>
    (await describePartitions(url, topic.name))[0]?.leader;
  await waitFor(async () => (await leaderSeenBy(b.url)) === 1);
  await stubbornPublisher({ ...topic, url: a.url })([{ payload: 'after' }]);
  expect(await consumer.settle(1)).toEqual(['after']);
  expect(await leaderSeenBy(a.url)).toBe(0);
});

test('after an unclean election, reading resumes where the log diverged', async () => {
  const settings = { 'unclean.leader.election.enable': 'true', 'min.insync.replicas': '1' };
  const topic = await topicOn([[0, 1]], settings);
  const send = (payloads: string[]) => stubbornPublisher(topic)(keyed('k', payloads));
  const running = await subscribe({ ...topic, group: uniqueName('running'), leaseMs: 60_000 });
  const stopping = await subscribe(topic);
  await send(numbered(10, 'kept'));
  await b.stop();
  await send(numbered(100, 'lost'));
  for (const consumer of [running, stopping]) await consumer.settle(110);
  await stopping.subscription.close();

  await a.stop();
  await b.start();
  await send(numbered(150));
  for (const consumer of [await subscribe(topic), running]) {
    expect((await consumer.take(1)).map(text)).toEqual(['m0']);
    expect((await consumer.take(149)).map(text)).toEqual(numbered(150).slice(1));
    expect(await waitFor(() => consumer.subscription.backlog().catch(() => 0))).toBe(150);
    const losses = consumer.warnings.filter(({ message }) => message.includes('Kafka lost'));
    expect(losses).toMatchObject([{ details: { offset: 110, diverged: 10 } }]);
  }
});

test('a partition without a leader holds up no other, and the backlog is unknown', async () => {
  const topic = await topicOn([[0], [2]], { 'min.insync.replicas': '1' });
  await stubbornPublisher(topic)(keyed(SECOND, ['waiting']));
  await c.stop();

  const [lost, sent] = [keyed(SECOND, ['refused']), keyed(FIRST, ['beside'])];
  const error = await publish(topic, [...lost, ...sent]).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(PartlyConfirmedError);
  expect(error).toMatchObject({ unconfirmed: lost, confined: true });
  const consumer = await subscribe(topic);
  expect(await consumer.settle(1)).toEqual(['beside']);
  await expect(consumer.subscription.backlog()).rejects.toThrow('leader');
  await waitFor(() => consumer.warnings.some(({ message }) => message.includes('Partition 1')));

  await c.start();
  expect(await consumer.settle(1)).toEqual(['waiting']);
});

test('added partitions wait for one without a leader, and the old ones go on', async () => {
  const topic = { ...(await topicOn([[0], [2]], { 'min.insync.replicas': '1' })), ordered: true };
  const roster = memoryRoster();
  await (await subscribe(topic, { roster })).subscription.close();
  await stubbornPublisher(topic)([...keyed(FIRST, ['beside']), ...keyed(SECOND, ['waiting'])]);
  const topicPartitions = [{ topic: topic.name, count: 4, assignments: [[0], [0]] }];
  await withAdmin((admin) => admin.createPartitions({ topicPartitions }));
  for (const { url } of nodes) {
    await waitFor(async () => (await describePartitions(url, topic.name)).length === 4);
  }
  const moved = numbered(100, 'key').find((key) => partitionFor(key, 4) === 3) as string;
  await stubbornPublisher(topic)(keyed(moved, ['moved']));
  await c.stop();

  const consumer = await subscribe(topic, { roster });
  expect(await consumer.settle(1)).toEqual(['beside']);
  await c.start();
  expect(await consumer.settle(1)).toEqual(['waiting']);
  expect(await consumer.settle(1)).toEqual(['moved']);
});

test('a partition short of replicas causes no repeats in the others', async () => {
  const placements = [
    [0, 1],
    [0, 2],
  ];
  const topic = await topicOn(placements, { 'min.insync.replicas': '2' });
  const publisher = kafkaPublisher(topic);
  onTestFinished(() => publisher.close());
  await c.stop();
  await waitFor(async () => (await describePartitions(a.url, topic.name))[1]?.inSync.length === 1);

  const blocked = keyed(SECOND, numbered(5, 'blocked'));
  for (const payload of numbered(3)) {
    const error = await publisher.publish([...blocked, { key: FIRST, payload }]).catch((e) => e);
    expect(error).toBeInstanceOf(PartlyConfirmedError);
    expect(error).toMatchObject({ unconfirmed: blocked, confined: true });
  }
  await c.start();
  await cluster.healthy();
  await publisher.publish(blocked);
  const consumer = await subscribe(topic);
  const deliveries = await consumer.take(8);
  expect(deliveries.map(text).toSorted()).toEqual([...numbered(5, 'blocked'), ...numbered(3)]);
  expect(await consumer.subscription.backlog()).toBe(8);
});

describe('while a broker is down', () => {
  test('a new topic still gets three replicas, and needs two', async () => {
    await c.stop();
    const name = uniqueName('kafka');
    await publish({ url: cluster.url, name }, ['first']);
    const partitions = await describePartitions(a.url, name);
    expect(partitions.map(({ replicas }) => replicas.length)).toEqual(Array(6).fill(3));
    await c.start();
    const resources = [{ type: 2, name, configNames: ['min.insync.replicas'] }];
    const described = await withAdmin((admin) =>
      admin.describeConfigs({ resources, includeSynonyms: false }),
    );
    expect(described.resources[0]?.configEntries).toMatchObject([{ configValue: '2' }]);
  });

  test('a source and a publisher that have no other in their URL connect again', async () => {
    const topic = { ...(await topicOn(everywhere)), url: c.url };
    const [source, publisher] = [kafkaSource(topic), kafkaPublisher(topic)];
    onTestFinished(() => publisher.close());
    await publisher.publish([]);
    await publisher.close();
    await (await subscribe(topic, { source })).subscription.close();
    await c.stop();
    await publisher.publish([{ payload: 'sent' }]);
    expect(await (await subscribe(topic, { source })).settle(1)).toEqual(['sent']);
  });
});

test('a distant broker does not stop the start', async () => {
  const topic = await topicOn(everywhere);
  for (const node of nodes) {
    node.toClients.delayMs = 75;
    await publish(topic, [{ key: node.url, payload: 'far' }]);
    const consumer = await subscribe({ ...topic, group: uniqueName('far') });
    expect(await consumer.settle(1)).toEqual(['far']);
    await consumer.subscription.close();
    node.toClients.mend();
  }
});
