import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { freePort, type Server, uniqueName, waitFor } from '@acklast/servers';
import { startCluster } from '@acklast/servers/clusters/kafka';
import type { Admin } from 'kafkajs';
import { afterAll, afterEach } from 'vitest';
import { Cluster } from '../../src/client/cluster.js';
import { parseTarget } from '../../src/settings.js';
import { otherClient } from '../support.js';

/** A stretch of network on loopback that can be made long, or cut. */
class Wire {
  delayMs = 0;
  #isCut = false;
  readonly #sockets = new Set<Socket>();

  /** Returns the port that leads to `port`. */
  async lay(port: number): Promise<number> {
    const server = createServer({ noDelay: true }, (near) => {
      if (this.#isCut) return void near.destroy();
      const far = connect({ host: '127.0.0.1', port, noDelay: true });
      this.#carry(near, far);
      this.#carry(far, near);
    });
    const own = await freePort();
    await once(server.listen(own, '127.0.0.1').unref(), 'listening');
    return own;
  }

  cut(): void {
    this.#isCut = true;
    for (const socket of this.#sockets) socket.destroy();
  }

  mend(): void {
    this.#isCut = false;
    this.delayMs = 0;
  }

  #carry(from: Socket, to: Socket): void {
    let last = Promise.resolve();
    const later = (step: () => void): void => {
      const due = this.delayMs && new Promise((resolve) => setTimeout(resolve, this.delayMs));
      last = last.then(() => due).then(step);
    };
    this.#sockets.add(from);
    from.on('data', (bytes) => later(() => to.write(bytes)));
    from.on('error', () => undefined);
    from.on('close', () => {
      this.#sockets.delete(from);
      later(() => to.destroySoon());
    });
  }
}

/** As the one broker in `url` sees them. Empty if it does not know the topic. */
export async function describePartitions(url: string, name: string) {
  const client = new Cluster(parseTarget({ url, name }));
  const topic = await client.describe(name).catch(() => undefined);
  client.close();
  return topic?.partitions.toSorted((x, y) => x.partition - y.partition) ?? [];
}

interface Node extends Server {
  toClients: Wire;
  toController: Wire;
}

/** Three brokers, which are all up and in sync again after each test. */
export async function threeBrokers() {
  const toClients = new Map<string, Wire>();
  const toController = [new Wire(), new Wire(), new Wire()] as const;
  const cluster = await startCluster({
    config: { 'unclean.leader.election.interval.ms': 1000, 'auto.leader.rebalance.enable': false },
    reachController: (port, id) => (toController[id] as Wire).lay(port),
    async advertise(port) {
      const wire = new Wire();
      const own = await wire.lay(port);
      toClients.set(String(own), wire);
      return own;
    },
  });
  const nodes = cluster.nodes.map((node, id) => ({
    ...node,
    toClients: toClients.get(new URL(node.url).port),
    toController: toController[id],
  })) as [Node, Node, Node];
  afterAll(() => cluster.close());
  afterEach(async () => {
    for (const node of nodes) {
      node.toClients.mend();
      node.toController.mend();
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

  return { cluster, nodes, withAdmin, topicOn, members, coordinator };
}
