import type { Delivery, Settled, Source, SourceSettings, Subscription } from '@acklast/core';
import { service, uniqueName, waitFor } from '@acklast/servers';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import type { TestContext } from 'vitest';
import { natsPublisher, natsSource } from '../src/index.js';

export const group = 'workers';

export const numbers = (count: number, first = 0) =>
  Array.from({ length: count }, (_, index) => String(first + index));

export const texts = (deliveries: readonly Delivery[]) =>
  deliveries.map(({ payload }) => Buffer.from(payload ?? []).toString());

export const acknowledge = (subscription: Subscription, deliveries: readonly Delivery[]) =>
  subscription.acknowledge({ deliveries } as Settled);

export async function take(subscription: Subscription, count: number) {
  const signal = AbortSignal.timeout(60_000);
  let taken: Delivery[] = [];
  while (taken.length < count) {
    signal.throwIfAborted();
    taken = taken.concat(await subscription.receive(count - taken.length, signal));
  }
  return taken;
}

/** The error that breaks the subscription. */
export async function breakage(subscription: Subscription) {
  const signal = AbortSignal.timeout(60_000);
  try {
    while (!signal.aborted) await subscription.receive(1_000, signal);
  } catch (error) {
    return error as Error;
  }
  throw new Error('the subscription did not break');
}

/** A subject of the test's own, with the plain client beside it for the server's view. */
export async function subjectOn(url: string, { onTestFinished }: TestContext) {
  // Such a subject is also the name of its stream.
  const name = uniqueName('nats').replace('_', '-');
  const client = await connect({ servers: url, maxReconnectAttempts: -1, reconnectTimeWait: 50 });
  const manager = await jetstreamManager(client, { timeout: 30_000, checkAPI: false });
  const warnings: string[] = [];
  const opened: { close(): Promise<void> }[] = [];
  onTestFinished(async () => {
    await Promise.all(opened.map((each) => each.close()));
    if (url === (await service('nats'))) await manager.streams.delete(name).catch(() => undefined);
    await client.close();
  });

  const source = (settings: Partial<SourceSettings> = {}) => natsSource({ url, name, ...settings });
  async function open(from: Source | Partial<SourceSettings> = {}) {
    const subscription = await ('open' in from ? from : source(from)).open({
      defaultGroup: group,
      warn: (message) => warnings.push(message),
    });
    opened.push(subscription);
    return subscription;
  }
  function publisher(settings: Partial<SourceSettings> = {}) {
    const made = natsPublisher({ url, name, ...settings });
    opened.push(made);
    return made;
  }
  const send = (payloads: string[], settings?: Partial<SourceSettings>) =>
    publisher(settings).publish(payloads.map((payload) => ({ payload })));
  const info = () => manager.consumers.info(name, group);
  const pulling = (count: number) => waitFor(async () => (await info()).num_waiting >= count);
  const addStream = (config = {}) => manager.streams.add({ name, subjects: [name], ...config });
  const addDurable = (config = {}) =>
    manager.consumers.add(name, { durable_name: group, ack_policy: 'explicit', ...config });

  return {
    ...{ name, client, manager, warnings },
    ...{ source, open, publisher, send, info, pulling, addStream, addDurable },
  };
}
