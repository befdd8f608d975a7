import { service, waitFor } from '@acklast/servers';
import { describe, expect, test } from 'vitest';
import { acknowledge, breakage, group, numbers, subjectOn, take, texts } from './support.js';

const url = await service('nats');

describe.concurrent('a pinned consumer', () => {
  test('stays with a full worker past the pin timeout', async (t) => {
    const nats = await subjectOn(url, t);
    await nats.addStream();
    await nats.addDurable({
      priority_policy: 'pinned_client',
      priority_groups: ['jobs'],
      priority_timeout: 3e9,
      max_ack_pending: 100,
    });
    await nats.send(numbers(20));
    const active = await nats.open({ ordered: true, prefetch: 10 });
    const held = await take(active, 10);
    const pulls = nats.client.subscribe(`$JS.API.CONSUMER.MSG.NEXT.${nats.name}.*`);
    await nats.open({ ordered: true, prefetch: 10 });
    // Four renewals take one timeout.
    await waitFor(() => pulls.getReceived() > 6);
    expect((await nats.info()).delivered.consumer_seq).toBe(10);
    await acknowledge(active, held);
    expect(texts(await take(active, 10))).toEqual(numbers(10, 10));
  });

  test('passes to a standby on close, at once and in stream order', async (t) => {
    const nats = await subjectOn(url, t);
    const settings = { ordered: true, prefetch: 500, leaseMs: 600_000 };
    await nats.send(numbers(800));
    const active = await nats.open(settings);
    const held = await take(active, 500);
    const standby = await nats.open(settings);
    await nats.pulling(1);
    await acknowledge(active, held.slice(0, 100));
    await active.close();
    const inherited = await take(standby, 500);
    await acknowledge(standby, inherited);
    expect(texts([...inherited, ...(await take(standby, 200))])).toEqual(numbers(700, 100));
    expect(nats.warnings).toEqual([]);
  });

  test('passes to a standby in stream order when its holder goes silent', async (t) => {
    const nats = await subjectOn(url, t);
    const settings = { ordered: true, prefetch: 100, leaseMs: 1_500 };
    await (await nats.open(settings)).close();
    await nats.send(numbers(80));
    const pull = JSON.stringify({ batch: 50, group: 'ordered' });
    const silent = nats.client.subscribe(`silent.${nats.name}`);
    nats.client.publish(`$JS.API.CONSUMER.MSG.NEXT.${nats.name}.${group}`, pull, {
      reply: silent.getSubject(),
    });
    await waitFor(() => silent.getReceived() === 50);
    expect(texts(await take(await nats.open(settings), 80))).toEqual(numbers(80));
  });

  test('breaks the subscription of a worker that lost the pin', async (t) => {
    const nats = await subjectOn(url, t);
    const active = await nats.open({ ordered: true });
    await nats.send(['first']);
    await take(active, 1);
    await nats.manager.consumers.unpin(nats.name, group, 'ordered');
    await nats.send(['second']);
    expect((await breakage(active)).message).toContain('no longer pinned');
  });
});
