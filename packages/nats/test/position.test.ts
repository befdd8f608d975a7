import { StoreError } from '@acklast/core';
import { service } from '@acklast/servers';
import { describe, expect, type TestContext, test } from 'vitest';
import { lostDurableCases, powerCutCases } from './cases/position.js';
import { acknowledge, Database, group, subjectOn, take } from './support.js';

const url = await service('nats');

lostDurableCases(url);
powerCutCases();

describe.concurrent("the manual's steps after a database restore", () => {
  async function restored(t: TestContext, retention: string, from?: 'latest') {
    const nats = await subjectOn(url, t);
    await nats.addStream({ retention });
    if (from) await nats.send(['history']);
    await (await nats.open({ from })).close();
    const restore = nats.database.backUp();
    await nats.send(['lost']);
    await nats.readUpTo('lost', {});
    await nats.send(['unread']);
    restore();
    return nats;
  }

  test('replay a stream from where the group took over', async (t) => {
    const nats = await restored(t, 'limits', 'latest');
    await nats.manager.consumers.delete(nats.name, group);
    expect(await nats.readUpTo('unread', {})).toEqual(['lost', 'unread']);
  });

  test.for(['workqueue', 'interest'])('keep the group with retention %s', async (retention, t) => {
    const nats = await restored(t, retention);
    await nats.send(['lost']);
    expect(await nats.readUpTo('lost', {})).toEqual(['unread', 'lost']);
    expect(nats.warnings).toEqual([]);
  });
});

test('nothing is acknowledged that the database has not marked', async (t) => {
  const nats = await subjectOn(url, t);
  const roster = new Database().roster();
  await nats.send(['x']);
  const context = { defaultGroup: group, warn: () => undefined, roster };
  const subscription = await nats.source().open(context);
  const deliveries = await take(subscription, 1);
  const outage = new StoreError('the database is away');
  roster.recall = () => Promise.reject(outage);
  await expect(acknowledge(subscription, deliveries)).rejects.toBe(outage);
  await subscription.close();
  expect((await nats.info()).num_ack_pending).toBe(1);
  await expect(nats.source().open(context)).rejects.toBe(outage);
});
