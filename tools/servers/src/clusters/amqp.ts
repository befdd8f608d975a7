import { randomBytes } from 'node:crypto';
import { install } from '../install.js';
import { ProcessServer } from '../process-server.js';
import { amqp } from '../recipes/amqp.js';
import { configFile } from '../recipes/config.js';
import { asServer } from '../server.js';
import { freePort, loopback, waitFor } from '../support.js';
import type { Cluster, ClusterOptions, Plan, Server, Site } from '../types.js';
import { versions } from '../versions.js';

const nodeNames = ['a', 'b', 'c'].map((letter) => `rabbit-${letter}@localhost`);

/** Three RabbitMQ nodes. A quorum queue is first led by the node that it was declared on. */
export async function startCluster(options: ClusterOptions = {}): Promise<Cluster> {
  const { version = versions.amqp } = options;
  const env = await install('amqp', version);
  const launch = (plan: (site: Site) => Promise<Plan>): Promise<ProcessServer> =>
    ProcessServer.launch({ name: 'amqp', env, refusesRoot: false, background: false, plan });

  // Nodes find each other through one epmd, which must outlive each of them.
  const epmdEnv = { ERL_EPMD_ADDRESS: loopback, ERL_EPMD_PORT: String(await freePort()) };
  const epmd = await launch(async () => ({
    url: '',
    ports: [],
    files: {},
    env: epmdEnv,
    script: 'epmd & until epmd -names; do sleep 0.1; done; wait',
    readyText: 'up and running',
    stopSignal: 'SIGTERM',
  }));

  const cookie = randomBytes(16).toString('hex');
  const peers = nodeNames.map((name, n) => [`cluster_formation.classic_config.nodes.${n}`, name]);
  const config = configFile([
    { 'cluster_formation.peer_discovery_backend': 'classic_config', ...Object.fromEntries(peers) },
    options.config,
  ]);
  async function planNode(site: Site, name: string): Promise<Plan> {
    const plan = await amqp(site, { version, config });
    return {
      ...plan,
      files: { ...plan.files, '.erlang.cookie': cookie },
      env: { ...plan.env, ...epmdEnv, RABBITMQ_NODENAME: name },
      script: 'exec rabbitmq-server',
    };
  }
  const launched = await Promise.all(
    nodeNames.map((name) => launch((site) => planNode(site, name))),
  );
  const nodes = launched.map(asServer);

  async function leaders({ name }: { name: string }): Promise<Server[]> {
    const path = `queues/%2F/${encodeURIComponent(name)}`;
    const leader = await waitFor(
      async () => {
        const queue = await ask<{ leader?: string; node?: string }>(nodes[0], path);
        return nodes[nodeNames.indexOf(queue?.leader ?? queue?.node ?? '')];
      },
      { what: `a leader of the queue ${name}` },
    );
    return [leader];
  }

  async function healthy(): Promise<void> {
    for (const node of nodes) {
      await waitFor(() => isDispensable(node), { timeoutMs: 180_000, what: 'a whole cluster' });
    }
  }

  await healthy();
  return {
    url: `amqp://guest:guest@${nodes.map(({ url }) => new URL(url).host).join(',')}`,
    nodes,
    leaders,
    healthy,
    close: async () => void (await Promise.all([...nodes, epmd].map((node) => node.kill()))),
  };
}

/** Whether the node sees all the others, and every queue would keep its majority without it. */
async function isDispensable(node: Server): Promise<boolean> {
  const seen = await ask<{ running: boolean }[]>(node, 'nodes?columns=running');
  if (seen?.filter(({ running }) => running).length !== nodeNames.length) return false;
  return (await ask(node, 'health/checks/node-is-quorum-critical')) !== undefined;
}

/** The HTTP API's answer, or nothing if the node cannot give one yet. */
async function ask<T>(node: Server | undefined, path: string): Promise<T | undefined> {
  const { origin, username, password } = new URL(node?.managementUrl ?? '');
  try {
    const response = await fetch(`${origin}/api/${path}`, {
      headers: { authorization: `Basic ${btoa(`${username}:${password}`)}` },
      signal: AbortSignal.timeout(10_000),
    });
    const answer = (await response.json()) as T;
    return response.ok ? answer : undefined;
  } catch {
    return undefined;
  }
}
