// Each decided event's outcome arrives, under one ID and in order per key, and no other does.
import assert from 'node:assert/strict';
import type { BrokerSettings } from '@acklast/core';
import type { Harness, Place } from '../harness.js';
import { expectOutcomes } from '../outcomes.js';
import { type Scene, type Script, SHORT_LEASE_MS } from '../scene.js';
import type { Point } from '../worker/protocol.js';

export function outboxCases({ features }: Harness): Script[] {
  return [
    killAt('beforePublish', 'after the acknowledgement, before the outbox is sent'),
    killAt('afterPublish', 'with the outbox sent and not yet marked'),
    {
      name: 'no outcome arrives from a transaction that rolled back',
      leaseMs: SHORT_LEASE_MS,
      async play(scene) {
        const outcomes = await turnOutcomesOn(scene);
        await scene.send([1, 2, 3].map((units) => scene.model.order('new', units)));
        // This transaction refuses what the next one applies.
        await (await scene.startHeld('beforeCommit', { outcomes })).kill();
        await scene.stock(['new'], 4);
        scene.start({ outcomes });
        await scene.finish();
        await expectOutcomes(scene, outcomes);
      },
    },
    {
      name: 'a destination that does not exist delays outcomes and not consuming',
      async play(scene) {
        const outcomes = await turnOutcomesOn(scene);
        await consumeDespite(scene, { ...outcomes, create: false });
        await scene.send([], outcomes);
        await expectOutcomes(scene, outcomes);
      },
    },
    {
      name: 'a destination that is down delays outcomes and not consuming',
      when: features.network,
      async play(scene) {
        const outcomes = await turnOutcomesOn(scene);
        const proxy = await scene.proxy(outcomes.url);
        proxy.refusing = true;
        await consumeDespite(scene, { ...outcomes, url: proxy.rewrite(outcomes.url) });
        proxy.refusing = false;
        await expectOutcomes(scene, outcomes);
      },
    },
  ];
}

async function turnOutcomesOn(scene: Scene): Promise<Place> {
  const place = scene.newPlace();
  await scene.database.sendOutcomesTo({ broker: 'conformance:', name: place.name });
  return place;
}

async function consumeDespite(scene: Scene, outcomes: BrokerSettings): Promise<void> {
  await scene.send(scene.orders(30));
  const { faults } = scene.start({ outcomes });
  await scene.until('a publish to fail', () => faults.some(({ part }) => part === 'outbox'));
  await scene.send([...scene.orders(30), scene.model.order('unheard-of', 1)]);
  await scene.finish();
  assert.ok((await scene.database.count('acklast.outbox')) > 0, 'unsent outcomes were removed');
}

const STEPS = [
  { type: 'hold', sku: 'sku-0', units: 3, ttlSeconds: 'never' },
  { type: 'confirm', sku: 'sku-0', units: 1 },
  { type: 'release' },
];

function killAt(point: Point, where: string): Script {
  return {
    name: `SIGKILL ${where}`,
    leaseMs: SHORT_LEASE_MS,
    async play(scene) {
      const outcomes = await turnOutcomesOn(scene);
      const holdIds = Array.from({ length: 20 }, (_, index) => `hold-${index}`);
      const worker = scene.start({ outcomes, holdAt: point });
      // Consuming goes on while the relay is stuck on the first step's outcomes.
      for (const step of STEPS) {
        const effect = { sku: 'sku-0', units: step.type === 'confirm' ? 1 : 0 };
        await scene.send(
          holdIds.map((holdId) =>
            scene.model.event(
              { ...step, holdId },
              { ...effect, key: holdId },
              `${holdId} ${step.type}`,
            ),
          ),
        );
        await scene.allRecorded();
        await scene.held(worker, point);
      }
      await scene.finish();
      await worker.kill();

      scene.start({ outcomes });
      const arrived = await expectOutcomes(scene, outcomes);
      for (const holdId of holdIds) {
        assert.deepEqual(
          arrived.filter((each) => each.holdId === holdId).map(({ eventId }) => eventId),
          STEPS.map(({ type }) => `${holdId} ${type}`),
        );
      }
    },
  };
}
