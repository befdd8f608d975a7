import { type Cluster, oldestVersions, type Server, uniqueName, versions } from '@acklast/servers';
import { startCluster } from '@acklast/servers/clusters/amqp';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { formerPlain, manage, newFleet, numbers, publish, subscribe, textsOf } from '../support.js';

type Worker = Awaited<ReturnType<ReturnType<typeof newFleet>['join']>>;
const PREFETCH = 20;

/** Settles so many messages, a few at a time, and returns them. */
async function drain({ take, acknowledge }: Worker, count: number) {
  const texts: string[] = [];
  while (texts.length < count) {
    const taken = await take(5);
    await acknowledge(taken);
    texts.push(...textsOf(taken));
  }
  return texts;
}

describe.each([versions.amqp, oldestVersions.amqp])('three nodes of RabbitMQ %s', (version) => {
  let cluster: Cluster;
  let a: Server;
  let b: Server;
  let c: Server;
  beforeAll(async () => {
    cluster = await startCluster({ version });
    [a, b, c] = cluster.nodes as [Server, Server, Server];
  });
  afterEach(async () => {
    await Promise.all(cluster.nodes.map((node) => node.resume().then(node.start)));
    await cluster.healthy();
  }, 600_000);
  afterAll(() => cluster?.close());

  const urlOf = (...nodes: Server[]) => `amqp://${nodes.map(({ url }) => new URL(url).host)}`;

  /** A queue of 100 messages that `a` leads. */
  async function filled(url: string, declared?: object) {
    const name = uniqueName('q');
    const body = { durable: true, arguments: declared };
    if (declared) await manage(a.managementUrl, 'PUT', `queues/%2F/${name}`, body);
    await publish({ url, name }, numbers(100));
    return { name, prefetch: PREFETCH };
  }

  test('a queue whose majority is frozen passes for neither empty nor free', async () => {
    const queue = await filled(a.url);
    const sharer = await subscribe({ ...(await filled(a.url)), url: c.url });
    const shared = await sharer.take(PREFETCH);
    const { join } = newFleet();
    const active = await join({ ...queue, url: c.url });
    const held = await active.take(PREFETCH);
    const standby = await join({ ...queue, url: c.url });
    active.loseTurns();

    await Promise.all([a.pause(), b.pause()]);
    await Promise.all([active.acknowledge(held), sharer.acknowledge(shared)]);
    const backlogs = [active, standby].map(({ subscription }) => subscription.backlog());
    expect(await sharer.subscription.backlog()).toBeGreaterThan(0);
    expect(await Promise.all(backlogs)).not.toContain(0);
    expect(standby.role()).toBe('standby');

    await Promise.all([a.resume(), b.resume()]);
    expect(await drain(active, 80)).toEqual(numbers(100).slice(PREFETCH));
    await expect.poll(() => active.subscription.backlog(), { timeout: 60_000 }).toBe(0);
    expect(standby.role()).toBe('standby');
  });

  test('when the leader dies, order holds wherever the active worker was', async () => {
    async function pair(queue: { name: string }, activeUrl: string) {
      const { join } = newFleet();
      const active = await join({ ...queue, url: activeUrl });
      const held = await active.take(PREFETCH);
      const standby = await join({ ...queue, url: urlOf(b, c, a) });
      active.loseTurns();
      return { active, held, standby };
    }
    const elsewhere = await pair(await filled(a.url), c.url);
    const single = await pair(await filled(cluster.url), a.url);
    const plain = [await pair(await filled(a.url), a.url)];
    if (version !== oldestVersions.amqp)
      plain.push(await pair(await filled(a.url, formerPlain), a.url));
    await a.kill();

    await elsewhere.active.acknowledge(elsewhere.held);
    expect(await drain(elsewhere.active, 80)).toEqual(numbers(100).slice(PREFETCH));
    expect(elsewhere.standby.role()).toBe('standby');
    expect(await drain(single.standby, 50)).toEqual(numbers(50));
    // A plain queue keeps the dead node's consumer, and gives it messages when that node returns.
    for (const { standby } of plain) {
      await expect.poll(() => standby.subscription.backlog(), { timeout: 60_000 }).toBe(100);
      expect(standby.role()).toBe('standby');
    }

    const name = uniqueName('made');
    await publish({ url: cluster.url, name }, ['a']);
    await a.start();
    expect(await drain(single.standby, 50)).toEqual(numbers(100).slice(50));
    for (const { standby } of plain) expect(await drain(standby, 100)).toEqual(numbers(100));

    // The queue that was made meanwhile has a replica on the node that was away.
    const online = async () => (await manage(b.managementUrl, 'GET', `queues/%2F/${name}`)).online;
    await expect.poll(online, { timeout: 120_000 }).toHaveLength(3);
  });

  test('a queue whose majority is dead is not joined until it has a leader', async () => {
    const queue = await filled(a.url);
    const { join } = newFleet();
    const active = await join({ ...queue, url: a.url });
    await active.take(PREFETCH);
    active.loseTurns();
    const witness = await join({ ...queue, url: c.url });
    await b.kill();
    await a.kill();

    // This one has never seen the queue's counts, and opening gives it longer than an election.
    const standby = await join({ ...queue, url: urlOf(c, a, b) });
    expect(await standby.subscription.backlog()).toBeGreaterThan(0);
    // One that had asked to consume would be waiting for the answer, with its turn in hand.
    expect([witness.hasTurn(), standby.hasTurn()]).toEqual([false, false]);
    await Promise.all([witness.subscription.close(), standby.subscription.close()]);

    await Promise.all([a.start(), b.start()]);
    expect(await drain(await join({ ...queue, url: cluster.url }), 100)).toEqual(numbers(100));
  });
});
