// The broker fails under a worker that stays alive, and must go on by itself.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Harness, Place } from '../harness.js';
import { type Script, SHORT_LEASE_MS } from '../scene.js';
import { expectNothingDone } from './delivery.js';

export function brokerCases({ features, broker }: Harness): Script[] {
  return [
    {
      name: 'a row lock is held for twice the lease',
      leaseMs: SHORT_LEASE_MS,
      async play(scene) {
        await scene.database.lock();
        await scene.send(scene.orders(60));
        scene.start();
        await scene.until('the worker to meet the lock', async () => {
          return (await scene.database.waitingForLocks()) > 0;
        });
        await sleep(2 * SHORT_LEASE_MS);
        await expectNothingDone(scene, 60);
        await scene.database.unlock();
        await scene.send(scene.orders(60));
        await scene.finish();
      },
    },
    {
      name: 'the connection is cut between commit and acknowledgement',
      leaseMs: SHORT_LEASE_MS,
      when: features.network,
      async play(scene) {
        const proxy = await scene.proxy(scene.place.url);
        await scene.send(scene.orders(60));
        const settings = { detours: proxy.detours, batchSize: 20 };
        const worker = await scene.startHeld('beforeAcknowledge', settings);
        proxy.refusing = true;
        proxy.cut();
        worker.proceed();
        await scene.until('the worker to miss the broker', () =>
          worker.faults.some(({ part }) => part === 'broker'),
        );
        assert.ok((await scene.recorded()) > 0);
        await scene.expectBacklog(60);
        proxy.refusing = false;
        await scene.finish();
      },
    },
    {
      name: 'the connection goes silent between commit and acknowledgement',
      leaseMs: SHORT_LEASE_MS,
      when: features.network,
      async play(scene) {
        const proxy = await scene.proxy(scene.place.url);
        await scene.send(scene.orders(60));
        const worker = await scene.startHeld('beforeAcknowledge', { detours: proxy.detours });
        proxy.silence();
        worker.proceed();
        await scene.send(scene.orders(60));
        await scene.finish();
        assert.ok(worker.subscriptions > 1, 'the connection did not go through the proxy');
      },
    },
    ...Object.entries(broker.deletions ?? {}).map(([what, remove]) => deletion(what, remove)),
    {
      name: 'the broker is killed and restarted between commit and acknowledgement',
      leaseMs: SHORT_LEASE_MS,
      when: broker.restart !== undefined,
      exclusive: true,
      async play(scene) {
        await scene.send(scene.orders(500));
        const worker = await scene.startHeld('beforeAcknowledge', { batchSize: 50 });
        await broker.restart?.();
        worker.proceed();
        await scene.send(scene.orders(100), {}, { retry: true });
        await scene.finish();
      },
    },
  ];
}

function deletion(what: string, remove: (place: Place) => Promise<void>): Script {
  return {
    name: `the ${what} is deleted between commit and acknowledgement`,
    async play(scene) {
      await scene.send(scene.orders(60));
      const worker = await scene.startHeld('beforeAcknowledge');
      // The guarantee covers only what the broker keeps, so nothing unread may go with it.
      await scene.allRecorded();
      await remove(scene.place);
      // More than before, so that a position from the old one would fit the new, and skip some.
      await scene.send(scene.orders(240), {}, { retry: true });
      worker.proceed();
      await scene.finish();
    },
  };
}
