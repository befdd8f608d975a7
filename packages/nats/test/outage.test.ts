import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { SettingsError } from '@acklast/core';
import { startServer } from '@acklast/servers';
import { describe, expect, test } from 'vitest';
import { natsPublisher } from '../src/index.js';
import { breakage, subjectOn, take, texts } from './support.js';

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
});
