import type {
  Delivery,
  OutgoingMessage,
  Roster,
  Settled,
  Source,
  SourceSettings,
} from '@acklast/core';
import { service, uniqueName, waitFor } from '@acklast/servers';
import kafkajs from 'kafkajs';
import { afterAll, onTestFinished } from 'vitest';
import { type KafkaSettings, kafkaPublisher, kafkaSource } from '../src/index.js';

type Settings = SourceSettings & KafkaSettings;

export const text = ({ payload }: Delivery) => payload && Buffer.from(payload).toString();
export const numbered = (count: number, prefix = 'm') =>
  Array.from({ length: count }, (_, index) => `${prefix}${index}`);

export async function publish(settings: Settings, messages: (OutgoingMessage | string)[]) {
  const publisher = kafkaPublisher(settings);
  try {
    await publisher.publish(messages.map((m) => (typeof m === 'string' ? { payload: m } : m)));
  } finally {
    await publisher.close();
  }
}

/** A subscription that ends with the test. */
export async function subscribe(
  settings: Settings,
  { source = kafkaSource(settings), roster }: { source?: Source; roster?: Roster } = {},
) {
  const warnings: { message: string; details?: object; kind?: string }[] = [];
  const subscription = await source.open({
    defaultGroup: settings.name,
    roster,
    warn: (message, details, kind) => warnings.push({ message, details, kind }),
  });
  onTestFinished(() => subscription.close());
  const acknowledge = (deliveries: readonly Delivery[]) =>
    subscription.acknowledge({ deliveries } as Settled);

  async function take(count: number) {
    const deadline = AbortSignal.timeout(60_000);
    let taken: Delivery[] = [];
    while (taken.length < count) {
      deadline.throwIfAborted();
      taken = taken.concat(await subscription.receive(count - taken.length, deadline));
    }
    return taken;
  }

  async function settle(count: number) {
    const deliveries = await take(count);
    await acknowledge(deliveries);
    return deliveries.map(text);
  }

  return { subscription, warnings, take, acknowledge, settle };
}

/** Stands for the database that workers share. */
export function memoryRoster(claim: Roster['claim'] = async () => undefined): Roster {
  const notes = new Map<string, string>();
  const noTurns = () => Promise.reject(new Error('Kafka takes no turns'));
  return {
    claim,
    takeTurn: noTurns,
    endTurn: noTurns,
    report: () => undefined,
    recall: async (name) => notes.get(name),
    remember: async (name, note) => void notes.set(name, note),
  };
}

export function otherClient(url: string) {
  return new kafkajs.Kafka({
    brokers: url.replace('kafka://', '').split(','),
    logLevel: kafkajs.logLevel.NOTHING,
    connectionTimeout: 10_000,
    retry: { retries: 20, initialRetryTime: 50, maxRetryTime: 1000 },
  });
}

/** The shared broker as another client sees it. Each topic's group has the topic's name. */
export async function sharedBroker() {
  const url = await service('kafka');
  const kafka = otherClient(url);
  const admin = kafka.admin();
  const topics: string[] = [];
  afterAll(async () => {
    const existing = await admin.listTopics();
    await admin.deleteTopics({ topics: topics.filter((topic) => existing.includes(topic)) });
    await admin.disconnect();
  });
  await admin.connect();

  function newTopic(partitions = 1) {
    const name = uniqueName('kafka');
    topics.push(name);
    return { url: `${url}?partitions=${partitions}`, name };
  }

  async function producer(options: kafkajs.ProducerConfig = {}) {
    const client = kafka.producer({
      createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
      allowAutoTopicCreation: false,
      ...options,
    });
    await client.connect();
    onTestFinished(() => client.disconnect());
    return client;
  }

  async function committed(name: string) {
    const [topic] = await admin.fetchOffsets({ groupId: name, topics: [name] });
    const partitions = topic?.partitions.toSorted((a, b) => a.partition - b.partition) ?? [];
    return partitions.map(({ offset }) => Number(offset));
  }

  async function members(groupId: string) {
    const [group] = (await admin.describeGroups([groupId])).groups;
    return group?.state === 'Stable' ? group.members.map(({ memberId }) => memberId) : [];
  }

  async function deleteTopic(name: string) {
    await admin.deleteTopics({ topics: [name] });
    await waitFor(async () => !(await admin.listTopics()).includes(name));
  }

  return { url, kafka, admin, newTopic, deleteTopic, producer, committed, members };
}
