import { type Server, uniqueName, waitFor } from '@acklast/servers';
import { startCluster } from '@acklast/servers/clusters/kafka';
import type { Admin } from 'kafkajs';
import { afterAll, afterEach } from 'vitest';
import { Cluster } from '../../src/client/cluster.js';
import { parseTarget } from '../../src/settings.js';
import { otherClient } from '../support.js';
import { Wire } from './wire.js';

/** As the one broker in `url` sees them. Empty if it does not know the topic. */
export async function describePartitions(url: string, name: string) {
  const client = new Cluster(parseTarget({ url, name }));
  const topic = await client.describe(name).catch(() => undefined);
  client.close();
  return topic?.partitions.toSorted((x, y) => x.partition - y.partition) ?? [];
}

interface Node extends Server {
  toClients: Wire;
}

/** Three brokers, which are all up and in sync again after each test. */
export async function threeBrokers() {
  const toClients = new Map<string, Wire>();
  const toController = new Wire();
  const cluster = await startCluster({
    config: { 'unclean.leader.election.interval.ms': 1000, 'auto.leader.rebalance.enable': false },
    advertiseController: (port) => toController.lay(port),
    async advertise(port) {
      const wire = new Wire();
      const own = await wire.lay(port);
      toClients.set(String(own), wire);
      return own;
    },
  });
  const nodes = cluster.nodes.map((node) => ({
    ...node,
    toClients: toClients.get(new URL(node.url).port),
  })) as [Node, Node, Node];
  afterAll(() => cluster.close());
  afterEach(async () => {
    toController.mend();
    for (const node of nodes) {
      node.toClients.mend();
      await node.resume();
    }
    await Promise.all(nodes.map((node) => node.start()));
    await cluster.healthy();
  });

  /** Another client, made afresh each time so that it knows the cluster as it is. */
  async function withAdmin<T>(use: (admin: Admin) => Promise<T>): Promise<T> {
    const admin = otherClient(cluster.url).admin();
    await admin.connect();
    return use(admin).finally(() => admin.disconnect());
  }

  /** Takes each partition's brokers, its leader first. */
  async function topicOn(placements: number[][], settings: Record<string, string> = {}) {
    const name = uniqueName('kafka');
    const replicaAssignment = placements.map((replicas, partition) => ({ partition, replicas }));
    const configEntries = Object.entries(settings).map(([name, value]) => ({ name, value }));
    const topics = [{ topic: name, replicaAssignment, configEntries }];
    await withAdmin((admin) => admin.createTopics({ topics, waitForLeaders: false }));
    for (const node of nodes) {
      await waitFor(async () => (await describePartitions(node.url, name)).length);
    }
    return { url: cluster.url, name };
  }

  async function members(group: string) {
    const { groups } = await withAdmin((admin) => admin.describeGroups([group]));
    return groups[0]?.members.map(({ memberId }) => memberId);
  }

  async function coordinator(group: string) {
    const [server] = await cluster.leaders({ name: group, group });
    return nodes[cluster.nodes.indexOf(server as Server)] as Node;
  }

  return { cluster, nodes, toController, withAdmin, topicOn, members, coordinator };
}
