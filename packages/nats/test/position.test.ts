import { StoreError } from '@acklast/core';
import { service } from '@acklast/servers';
import { expect, test } from 'vitest';
import { lostDurableCases, powerCutCases } from './cases/position.js';
import { acknowledge, Database, group, subjectOn, take } from './support.js';

const url = await service('nats');

lostDurableCases(url);
powerCutCases();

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
