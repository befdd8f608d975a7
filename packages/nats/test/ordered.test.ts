import { service, startServer, waitFor } from '@acklast/servers';
import { nanos } from '@nats-io/transport-node';
import { describe, expect, type TestContext, test } from 'vitest';
import { orderCases } from './cases/order.js';
import { acknowledge, group, numbers, subjectOn, take, texts } from './support.js';

const url = await service('nats');

orderCases(url);

test('two servers with the same names share neither a turn nor a claim', async (t) => {
  const server = await startServer('nats');
  t.onTestFinished(() => server.stop());
  const here = await subjectOn(url, t);
  const there = await subjectOn(server.url, t, here);
  for (const nats of [here, there]) {
    await nats.send(['x']);
    expect(texts(await take(await nats.open({ ordered: true }), 1))).toEqual(['x']);
  }
  await here.open({ ordered: true });
  const [first, second, third] = here.database.claims;
  expect(first).toContain(`consumer ${group} on stream ${here.name}`);
  expect(second).not.toBe(first);
  expect(third).toBe(first);
});

test('order is kept on a server that writes long acknowledgement subjects', async (t) => {
  const server = await startServer('nats', { config: 'feature_flags { js_ack_fc_v2: true }' });
  t.onTestFinished(() => server.stop());
  const nats = await subjectOn(server.url, t);
  await nats.send(numbers(20));
  await nats.addDurable({ ack_wait: nanos(600_000) });
  const [stranded] = await nats.strand(10);
  expect(stranded?.reply?.split('.').length).toBeGreaterThan(9);
  expect(await nats.readUpTo('19', { ordered: true })).toEqual(numbers(20));
});

describe.concurrent('a durable that the first release pinned', () => {
  async function pinnedDurable(t: TestContext) {
    const nats = await subjectOn(url, t);
    await nats.addStream();
    await nats.addDurable({
      ack_wait: nanos(600_000),
      max_ack_pending: 100,
      priority_policy: 'pinned_client',
      priority_groups: ['ordered'],
      priority_timeout: nanos(750_000),
    });
    await nats.send(numbers(150));
    return nats;
  }

  test.for([true, false])('is taken from a dead holder, with ordered %s', async (ordered, t) => {
    const nats = await pinnedDurable(t);
    await nats.strand(50, { group: 'ordered' });
    expect(await nats.readUpTo('149', { ordered, prefetch: 20 })).toEqual(numbers(150));
  });

  test('stays with a worker whose pin has lapsed', async (t) => {
    const nats = await pinnedDurable(t);
    const active = await nats.open({ ordered: true, prefetch: 10 });
    const held = await take(active, 10);
    await nats.manager.consumers.unpin(nats.name, group, 'ordered');
    await acknowledge(active, held);
    expect(texts(await take(active, 10))).toEqual(numbers(10, 10));
    await waitFor(async () => (await active.backlog()) === 140);
  });
});
