import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { SettingsError } from '@acklast/core';
import { freePort, startServer, waitFor } from '@acklast/servers';
import { describe, expect, test } from 'vitest';
import { natsPublisher } from '../src/index.js';
import { acknowledge, breakage, numbers, subjectOn, take, texts } from './support.js';

describe.concurrent('outages', () => {
  test('a killed server breaks the subscription, and the next one goes on', async (t) => {
    const server = await startServer('nats');
    t.onTestFinished(() => server.stop());
    const nats = await subjectOn(server.url, t);
    const source = nats.source({ leaseMs: 1_000 });
    const first = await nats.open(source);
    await nats.send(['unsettled']);
    await take(first, 1);
    await server.kill();
    expect(await breakage(first)).not.toBeInstanceOf(SettingsError);
    await first.close();
    await expect(nats.open(source)).rejects.toMatchObject({
      name: 'Error',
      message: expect.stringContaining('cannot connect to NATS'),
    });
    await server.start();
    expect(texts(await take(await nats.open(source), 1))).toEqual(['unsettled']);
  });

  test('a silent server breaks the subscription and fails a publish', async (t) => {
    const server = await startServer('nats');
    t.onTestFinished(() => server.stop());
    const nats = await subjectOn(server.url, t);
    const [subscription, publisher] = [await nats.open(), nats.publisher()];
    await publisher.publish([{ payload: 'held' }]);
    await server.pause();
    try {
      await Promise.all([
        expect(publisher.publish([{ payload: 'x' }])).rejects.toThrow('no stream confirmed it'),
        breakage(subscription).then((error) => {
          expect(error.message).toContain('timeout');
          return subscription.close();
        }),
      ]);
    } finally {
      await server.resume();
    }
  });

  test('a server that never greets is left with no socket open', async (t) => {
    const mute = createServer().listen(0, '127.0.0.1');
    t.onTestFinished(() => void mute.close());
    await once(mute, 'listening');
    const hungUp = once(mute, 'connection').then(([socket]) => once(socket.resume(), 'close'));
    const url = `nats://127.0.0.1:${(mute.address() as AddressInfo).port}`;
    await expect(natsPublisher({ url, name: 'x' }).publish([])).rejects.toThrow('timeout');
    await hungUp;
  });

  test('a cluster gets three replicas, and serves when the first host is gone', async (t) => {
    const ports = await Promise.all([freePort(), freePort(), freePort()]);
    const routes = ports.map((port) => `nats://127.0.0.1:${port}`);
    const servers = await Promise.all(
      ports.map((port) => {
        const cluster = JSON.stringify({ name: 'test', listen: `127.0.0.1:${port}`, routes });
        return startServer('nats', { config: { server_name: `n${port}`, cluster } });
      }),
    );
    t.onTestFinished(async () => void (await Promise.all(servers.map((each) => each.kill()))));
    const url = `nats://${servers.map((server) => new URL(server.url).host).join(',')}`;
    // As the consume loop does: anything but a SettingsError is tried again.
    const retry = <T>(attempt: () => Promise<T>) =>
      waitFor(() =>
        attempt().catch((error) => {
          if (error instanceof SettingsError) throw error;
        }),
      );
    const nats = await subjectOn(servers[2]?.url ?? '', t);
    const publisher = nats.publisher({ url });
    const messages = numbers(100).map((id) => ({ payload: id, id }));
    await retry(() => publisher.publish(messages).then(() => true));
    expect((await nats.manager.streams.info(nats.name)).config.num_replicas).toBe(3);
    await servers[0]?.stop();
    const subscription = await retry(() => nats.open({ url }));
    const deliveries = await take(subscription, 100);
    expect(texts(deliveries)).toEqual(numbers(100));
    await acknowledge(subscription, deliveries);
    await waitFor(async () => (await subscription.backlog()) === 0);
  });
});
