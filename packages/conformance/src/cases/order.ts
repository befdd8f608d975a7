// At default settings, what is sent in order under one key is decided in that order.
import type { Harness } from '../harness.js';
import type { Order } from '../model.js';
import type { WorkerProcess } from '../rig/worker-process.js';
import { type Scene, type Script, SHORT_LEASE_MS } from '../scene.js';

const SKUS = ['a', 'b', 'c', 'd', 'e', 'f'];
/** One worker holds only a part of a case's messages, so another could run ahead of it. */
const SMALL = { source: { prefetch: 50 }, batchSize: 10 };

export function orderCases({ features }: Harness): Script[] {
  if (!features.order) return [];
  const cases: Script[] = [
    {
      name: 'a worker is killed with holds in hand, and then their confirms are sent',
      // Long enough that the next worker starts while the broker still counts them as held.
      leaseMs: 10_000,
      async play(scene) {
        const holdIds = Array.from({ length: 500 }, (_, index) => `hold-${index}`);
        await scene.send(holdIds.map((holdId) => hold(scene, holdId)));
        const first = await scene.startHeld('beforeCommit');
        await scene.until('the holds to be in hand', () => first.received >= holdIds.length);
        await first.kill();
        await scene.send(holdIds.map((holdId) => confirm(scene, holdId)));
        scene.start();
        await scene.finish();
      },
    },
    {
      name: 'two workers never let a confirm overtake its hold',
      when: features.sharing,
      async play(scene) {
        await join(scene, {}, {});
        const holdIds = Array.from({ length: 2000 }, (_, index) => `hold-${index}`);
        await scene.send(holdIds.flatMap((id) => [hold(scene, id), confirm(scene, id)]));
        await scene.finish();
      },
    },
    takeOver('killed', features.sharing, (worker) => worker.kill()),
    takeOver('stopped', features.sharing, async (worker, scene) => {
      worker.signal('SIGTERM');
      await scene.until('the signal to arrive', () => worker.stopping);
      worker.proceed();
    }),
    takeOver('frozen, and later wakes', features.sharing, async (worker, scene, chain) => {
      worker.signal('SIGSTOP');
      await scene.allRecorded();
      await scene.send(chain(600));
      worker.signal('SIGCONT');
      worker.proceed();
    }),
    {
      name: 'a backlog that workers shared in no order is taken over in order',
      when: features.sharing && features.numbered === true,
      async play(scene) {
        await scene.send((await chainOf(scene))(600));
        // Between them they leave more unacknowledged than the next worker's prefetch.
        const sharing = { ...SMALL, source: { ...SMALL.source, ordered: false } };
        const first = await scene.startHeld('beforeBegin', sharing);
        const second = await scene.startHeld('beforeBegin', sharing);
        await second.kill();
        await first.kill();
        await join(scene, SMALL, SMALL);
        await scene.finish();
      },
    },
  ];
  return cases.map((script) => ({ leaseMs: SHORT_LEASE_MS, ...script }));
}

/** Makes the next so many events of a chain. */
type Chain = (count: number) => Order[];

/** Each count names the one before it, so one that is out of turn is refused. */
async function chainOf(scene: Scene): Promise<Chain> {
  await scene.stock(SKUS, 1);
  let made = 0;
  return (count) =>
    Array.from({ length: count }, () => {
      const sku = SKUS[made % SKUS.length] as string;
      const expected = 1 + Math.floor(made++ / SKUS.length);
      const fields = { type: 'count', sku, units: expected + 1, expected };
      return scene.model.event(fields, { sku, units: -1, key: sku });
    });
}

function takeOver(
  how: string,
  when: boolean,
  end: (worker: WorkerProcess, scene: Scene, chain: Chain) => Promise<void>,
): Script {
  return {
    name: `two others take over from a worker that is ${how}`,
    when,
    async play(scene) {
      const chain = await chainOf(scene);
      await scene.send(chain(600));
      const first = await scene.startHeld('afterCommit', SMALL);
      first.proceed('beforeBegin');
      await scene.held(first, 'beforeBegin');
      await join(scene, SMALL, SMALL);
      await end(first, scene, chain);
      await scene.finish();
    },
  };
}

async function join(scene: Scene, ...settings: Parameters<Scene['start']>[0][]): Promise<void> {
  const workers = settings.map((each) => scene.start(each));
  await scene.until('the workers to join', () => workers.every((w) => w.subscriptions > 0));
}

function hold(scene: Scene, holdId: string): Order {
  const fields = { type: 'hold', holdId, sku: 'sku-0', units: 1, ttlSeconds: 3600 };
  return scene.model.event(fields, { sku: 'sku-0', units: 0, key: holdId });
}

function confirm(scene: Scene, holdId: string): Order {
  return scene.model.event({ type: 'confirm', holdId }, { sku: 'sku-0', units: 1, key: holdId });
}
