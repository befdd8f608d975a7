// A worker process dies at an exact point, and another takes over.
import assert from 'node:assert/strict';
import type { Harness } from '../harness.js';
import { type Script, SHORT_LEASE_MS } from '../scene.js';
import type { Point } from '../worker/protocol.js';

const SENT = 60;

export function crashCases({ features }: Harness): Script[] {
  const kills = (features.deliveryLimit ?? 0) + 5;
  return [
    killAt('beforeBegin', 'after delivery, before BEGIN', { committed: false }),
    killAt('beforeCommit', 'inside the transaction', { committed: false }),
    killAt('afterCommit', 'with COMMIT sent and its reply lost', { committed: true }),
    killAt('beforeAcknowledge', 'after COMMIT, before the acknowledgement', { committed: true }),
    {
      name: 'SIGKILL between two batches loses nothing that was received ahead',
      // Long enough that the broker takes the first acknowledgement, and the case waits it out.
      leaseMs: 10_000,
      async play(scene) {
        await scene.send(scene.orders(SENT));
        const worker = await scene.startHeld('beforeCommit', { batchSize: 10 });
        await scene.until('the worker to receive ahead', () => worker.received > 10);
        worker.proceed('beforeBegin');
        await scene.held(worker, 'beforeBegin');
        await scene.expectBacklog(SENT - (await scene.recorded()));
        await worker.kill();
        scene.start();
        await scene.finish();
      },
    },
    {
      name: 'SIGTERM under load exits 0, and no committed message is redelivered',
      async play(scene) {
        const orders = scene.orders(3000);
        await scene.send(orders);
        // Once in the middle of a transaction, and once wherever the signal happens to land.
        const first = await scene.startHeld('beforeCommit', { batchSize: 20 });
        first.signal('SIGTERM');
        await scene.until('the signal to arrive', () => first.stopping);
        first.proceed();
        await scene.until('the worker to stop', () => first.ending !== undefined);
        assert.ok((await scene.recorded()) > 0, 'the batch in hand was not finished');

        for (const isLast of [false, true]) {
          const committed = new Set((await scene.database.books()).events.map(({ id }) => id));
          await scene.expectBacklog(orders.length - committed.size);
          const next = scene.start({ batchSize: isLast ? 1000 : 5 });
          if (isLast) await scene.finish();
          else await scene.until('the worker to be busy', () => next.settled > 0);
          await scene.stop(next);
          const again = next.payloads.filter((text) => committed.has(JSON.parse(text).eventId));
          assert.equal(again.length, 0, `committed messages were redelivered: ${again[0]}`);
        }
      },
    },
    {
      name: `${kills} kills while the database is blocked lose nothing to the delivery limit`,
      when: features.deliveryLimit !== undefined,
      async play(scene) {
        await scene.database.lock();
        await scene.send(scene.orders(10));
        for (let kill = 0; kill < kills; kill++) {
          const worker = scene.start();
          await scene.until(`delivery ${kill + 1} of every message`, () => worker.received >= 10);
          await worker.kill();
          await scene.database.endBackends();
        }
        assert.equal(await scene.recorded(), 0);
        await scene.database.unlock();
        scene.start();
        await scene.finish();
      },
    },
  ];
}

function killAt(point: Point, where: string, { committed }: { committed: boolean }): Script {
  return {
    name: `SIGKILL ${where}`,
    leaseMs: SHORT_LEASE_MS,
    async play(scene) {
      await scene.send(scene.orders(SENT));
      await (await scene.startHeld(point)).kill();
      const debits = await scene.database.count(`acklast.movements WHERE event_id LIKE 'e%'`);
      assert.equal(debits > 0, committed, `${debits} debits had committed at the kill`);
      await scene.expectBacklog(SENT);

      const next = scene.start();
      await scene.finish();
      await scene.until('every message to be redelivered', () => {
        return new Set(next.payloads).size === SENT;
      });
    },
  };
}
