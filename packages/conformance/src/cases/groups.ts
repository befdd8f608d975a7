// Several workers, and several groups.
import assert from 'node:assert/strict';
import type { Harness } from '../harness.js';
import type { WorkerProcess } from '../rig/worker-process.js';
import { type Scene, type Script, SHORT_LEASE_MS } from '../scene.js';
import type { Point } from '../worker/protocol.js';

/** In no order, and small enough that one worker cannot take everything. */
const SHARING = { source: { ordered: false, prefetch: 20 }, batchSize: 10 };

export function groupCases({ features }: Harness): Script[] {
  const shared: Script[] = [
    {
      name: 'two workers split the work, and do not oversell',
      async play(scene) {
        const workers = [scene.start(SHARING), scene.start(SHARING)];
        await feedUntilBusy(scene, workers);
        await scene.stock(['scarce'], 100);
        const orders = Array.from({ length: 240 }, (_, index) => {
          return { ...scene.model.order('scarce', 1, { type: 'reserve' }), key: `buyer-${index}` };
        });
        await scene.send(orders);
        await scene.finish();
        await Promise.all(workers.map((worker) => scene.stop(worker)));
        const got = workers.flatMap(({ payloads }) => payloads.filter((p) => p.includes('scarce')));
        assert.equal(got.length, orders.length, 'some messages went to both workers');
      },
    },
    {
      name: "one worker's acknowledgements do not cover what another holds",
      leaseMs: SHORT_LEASE_MS,
      async play(scene) {
        await scene.send(scene.orders(20));
        const stuck = await scene.startHeld('beforeBegin', SHARING);
        await feedUntilBusy(scene, [scene.start(SHARING)]);
        await stuck.kill();
        await scene.finish();
      },
    },
    {
      name: 'workers join and leave under load',
      leaseMs: SHORT_LEASE_MS,
      async play(scene) {
        let oldest = scene.start(SHARING);
        for (const leave of ['stop', 'kill', 'stop'] as const) {
          const joined = scene.start(SHARING);
          await feedUntilBusy(scene, [oldest, joined]);
          await scene.send(scene.orders(200));
          await (leave === 'stop' ? scene.stop(oldest) : oldest.kill());
          oldest = joined;
        }
        await scene.finish();
      },
    },
    paused('beforeCommit', 'in a transaction'),
    paused('beforeAcknowledge', 'before an acknowledgement'),
  ];
  return [
    ...(features.sharing ? shared : []),
    {
      name: 'another group gets its own copy, and the ledger applies it once',
      when: features.groups,
      async play(scene) {
        await scene.send(scene.orders(60));
        scene.start();
        await scene.finish();
        const other = { ...scene.place, group: `${scene.place.group}-2` };
        const { payloads } = scene.start({ source: other });
        await scene.until('the second copy', () => new Set(payloads).size === 60);
        await scene.finish([scene.place, other]);
      },
    },
  ];
}

function paused(point: Point, where: string): Script {
  return {
    name: `a worker is paused ${where} past its lease, then resumed`,
    leaseMs: SHORT_LEASE_MS,
    async play(scene) {
      await scene.send(scene.orders(60));
      const sleeper = await scene.startHeld(point, { timeoutMs: 3000 });
      sleeper.signal('SIGSTOP');
      const other = scene.start();
      await scene.finish();
      // What the sleeper does on waking must not pass for these, which it has never seen.
      await other.kill();
      await scene.send(scene.orders(120));
      sleeper.signal('SIGCONT');
      sleeper.proceed();
      await scene.finish();
    },
  };
}

/** Sends orders until each of the workers has settled some more. */
async function feedUntilBusy(scene: Scene, workers: readonly WorkerProcess[]): Promise<void> {
  await scene.until('the workers to subscribe', () => workers.every((w) => w.subscriptions > 0));
  const before = workers.map(({ settled }) => settled);
  await scene.until('each worker to get a share', async () => {
    await scene.send(scene.orders(24));
    return workers.every(({ settled }, index) => settled > (before[index] as number));
  });
}
