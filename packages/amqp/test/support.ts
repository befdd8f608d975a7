import { once } from 'node:events';
import { type AddressInfo, connect as connectTcp, createServer, type Socket } from 'node:net';
import type { BrokerSettings, Delivery, Settled, SourceSettings } from '@acklast/core';
import { service, uniqueName } from '@acklast/servers';
import { connect } from 'amqplib';
import { onTestFinished } from 'vitest';
import { amqpPublisher, amqpSource } from '../src/index.js';

const context = { defaultGroup: 'ledger', warn: () => {} };
export const numbers = (count: number) => Array.from({ length: count }, (_, n) => String(n));
export const messagesOf = (texts: string[]) => texts.map((payload) => ({ payload }));
export const textsOf = (deliveries: readonly Delivery[]) =>
  deliveries.map(({ payload }) => Buffer.from(payload ?? []).toString());

/** An unused queue name on the shared server, and a plain client for the broker's own view. */
export async function newQueue() {
  const url = await service('amqp');
  const name = uniqueName('amqp');
  const client = await connect(url, { noDelay: true });
  const channel = await client.createConfirmChannel();
  onTestFinished(async () => {
    await channel.deleteQueue(name);
    await client.close();
  });
  const ready = async () => (await channel.checkQueue(name)).messageCount;
  return { settings: { url, name }, url, name, channel, ready };
}

export function publisherOf(settings: BrokerSettings) {
  const publisher = amqpPublisher(settings);
  onTestFinished(() => publisher.close());
  return publisher;
}

export const publish = (settings: BrokerSettings, texts: string[]) =>
  publisherOf(settings).publish(messagesOf(texts));

export async function subscribe(settings: SourceSettings) {
  const subscription = await amqpSource(settings).open(context);
  onTestFinished(() => subscription.close());

  async function take(count: number) {
    const signal = AbortSignal.timeout(60_000);
    let taken: Delivery[] = [];
    while (taken.length < count) {
      signal.throwIfAborted();
      taken = taken.concat(await subscription.receive(count - taken.length, signal));
    }
    return taken;
  }

  const acknowledge = (deliveries: readonly Delivery[]) =>
    subscription.acknowledge({ deliveries } as Settled);

  return { subscription, take, acknowledge };
}

/** Stands between a client and the server, to cut or silence the connections so far. */
export async function proxyTo(serverUrl: string) {
  const url = new URL(serverUrl);
  const target = { host: url.hostname, port: Number(url.port), noDelay: true };
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connectTcp(target);
    client.pipe(upstream).pipe(client);
    for (const socket of [client, upstream]) sockets.add(socket.on('error', () => {}));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  url.host = `127.0.0.1:${(server.address() as AddressInfo).port}`;

  function cut() {
    for (const socket of sockets) socket.destroy();
    sockets.clear();
  }
  function silence() {
    for (const socket of sockets) socket.unpipe();
  }
  onTestFinished(() => {
    cut();
    server.close();
  });
  return { url: url.href, cut, silence };
}
