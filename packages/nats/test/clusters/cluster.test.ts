import {
  type OutgoingMessage,
  PartlyConfirmedError,
  type Publisher,
  SettingsError,
} from '@acklast/core';
import {
  type Cluster,
  createCertificates,
  oldestVersions,
  type Server,
  versions,
  waitFor,
} from '@acklast/servers';
import { startCluster } from '@acklast/servers/clusters/nats';
import { nanos } from '@nats-io/transport-node';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { natsPublisher } from '../../src/index.js';
import { breakage, group, numbers, retry, subjectOn, take, texts } from '../support.js';

const KEYS = 50;

/** As the relay does: what was not confirmed is sent again. */
async function deliver(publisher: Publisher, ids: string[]) {
  let rest: readonly OutgoingMessage[] = ids.map((id) => {
    return { id, payload: id, key: String(Number(id) % KEYS) };
  });
  await retry(async () => {
    try {
      await publisher.publish(rest);
      return true;
    } catch (error) {
      if (error instanceof PartlyConfirmedError) rest = error.unconfirmed;
      if (error instanceof SettingsError) return false;
      throw error;
    }
  });
}

describe.each([...new Set([versions.nats, oldestVersions.nats])])('NATS %s', (version) => {
  let cluster: Cluster;
  beforeAll(async () => {
    cluster = await startCluster({ version });
  });
  afterAll(() => cluster.close());

  async function without(
    node: Server,
    fault: 'stop' | 'kill' | 'pause',
    work: () => Promise<unknown>,
  ) {
    await node[fault]();
    try {
      await work();
    } finally {
      await node[fault === 'pause' ? 'resume' : 'start']();
      await cluster.healthy();
    }
  }

  test('work goes on through the other nodes while the only one in the URL is away', async (t) => {
    const listed = cluster.nodes[0] as Server;
    const nats = await subjectOn(cluster.url, t);
    const source = nats.source({ url: listed.url, ordered: true });
    const subscription = await retry(() => nats.open(source));
    await cluster.healthy();
    await without(listed, 'kill', async () => {
      await breakage(subscription);
      await deliver(nats.publisher({ url: listed.url }), numbers(KEYS));
      await deliver(nats.publisher({ url: listed.url }), ['last']);
      const seen = await nats.readUpTo('last', source, subscription);
      expect(new Set(seen)).toEqual(new Set([...numbers(KEYS), 'last']));
    });
  });

  test('a URL with TLS reaches no node in plain text that another URL has learnt of', async (t) => {
    const { url } = cluster.nodes[0] as Server;
    const nats = await subjectOn(cluster.url, t);
    await deliver(nats.publisher({ url }), ['0']);
    const secure = nats.publisher({ url: url.replace('nats:', 'tls:') });
    await expect(secure.publish([])).rejects.toThrow('does not offer TLS');
  });

  test('a pull that ends early waits for the deliveries that are being replicated', async (t) => {
    const nats = await subjectOn(cluster.url, t);
    await deliver(nats.publisher(), numbers(500));
    await retry(() => nats.addDurable({ ack_wait: nanos(600_000), max_bytes: 5_000 }));
    await cluster.healthy();
    const subscription = await retry(() => nats.open({ ordered: true }));
    expect(new Set(texts(await take(subscription, 500)))).toEqual(new Set(numbers(500)));
  });

  test.for([
    { leader: 'stream', fault: 'kill' },
    { leader: 'durable', fault: 'kill' },
    { leader: 'durable', fault: 'pause' },
  ] as const)('each key keeps its order under load: %j', async ({ leader, fault }, t) => {
    const nats = await subjectOn(cluster.url, t);
    const source = nats.source({ ordered: true, prefetch: 2_000 });
    const subscription = await retry(() => nats.open(source));
    await cluster.healthy();
    const leaders = await cluster.leaders({ name: nats.name, group });
    const publisher = nats.publisher();
    let sent = 0;
    let limit = Number.POSITIVE_INFINITY;
    async function produce() {
      for (; sent < limit; sent += 1_000) await deliver(publisher, numbers(1_000, sent));
      await deliver(publisher, ['last']);
    }
    const traffic = Promise.all([nats.readUpTo('last', source, subscription), produce()]);
    await waitFor(() => sent >= 3_000);
    await without(leaders[leader === 'stream' ? 0 : 1] as Server, fault, () => {
      limit = sent + 3_000;
      return traffic;
    });
    const [seen] = await traffic;
    const byKey = (a: string, b: string) => (Number(a) % KEYS) - (Number(b) % KEYS);
    const firstSeen = [...new Set(seen)].filter((text) => text !== 'last');
    expect(firstSeen.sort(byKey)).toEqual(numbers(sent).sort(byKey));
    expect(nats.warnings.filter((warning) => warning.includes('skip'))).toEqual([]);
  });

  test('a stream gets three replicas, even if it is asked for while a node is away', async (t) => {
    const nats = await subjectOn(cluster.url, t);
    const publisher = nats.publisher();
    // Some versions create it at once, and others wait for the node.
    const isAnswered = () =>
      publisher.publish([]).then(
        () => true,
        (error) => error.name === 'Error' && error.message.includes('peer offline'),
      );
    await without(cluster.nodes[2] as Server, 'stop', () => waitFor(isAnswered));
    await deliver(publisher, ['0']);
    expect((await nats.manager.streams.info(nats.name)).config.num_replicas).toBe(3);
  });

  test('a cluster of two gets two replicas', async (t) => {
    const pair = await startCluster({ version, size: 2 });
    t.onTestFinished(() => pair.close());
    const nats = await subjectOn(pair.url, t);
    await deliver(nats.publisher(), ['0']);
    expect((await nats.manager.streams.info(nats.name)).config.num_replicas).toBe(2);
  });
});

test('a node that the cluster names is reached over TLS, and verified', async (t) => {
  const { ca, server } = await createCertificates();
  const files = { cert_file: server.certFile, key_file: server.keyFile, timeout: 30 };
  const cluster = await startCluster({ config: { tls: JSON.stringify(files) } });
  t.onTestFinished(() => cluster.close());
  const listed = cluster.nodes[0] as Server;
  const settings = { url: listed.url.replace('nats://127.0.0.1', 'tls://localhost'), name: 'x' };
  const publisher = natsPublisher({ ...settings, tls: { ca } });
  t.onTestFinished(() => publisher.close());
  await deliver(publisher, ['0']);
  await cluster.healthy();
  await listed.stop();
  await deliver(publisher, ['1']);
  await expect(natsPublisher(settings).publish([])).rejects.toThrow('cannot connect');
});
