// A user's own handler, through `createInbox`, in each mode.
import assert from 'node:assert/strict';
import { expectOutcomes } from '../outcomes.js';
import { type Script, SHORT_LEASE_MS } from '../scene.js';
import type { HandlerMode } from '../worker/protocol.js';

const isApplied = (outcome: string): boolean => outcome === 'applied';

export function handlerCases(): Script[] {
  return (['direct', 'store-first'] as const).flatMap((mode) => [mixed(mode), killed(mode)]);
}

function mixed(handler: HandlerMode): Script {
  return {
    name: `${handler} mode, with duplicates, a conflict, refusals, throws and a bad message`,
    handler,
    async play(scene) {
      const { model } = scene;
      const outcomes = scene.newPlace();
      await scene.stock(['scarce'], 5);
      const orders = scene.orders(30);
      const contested = model.order('sku-0', 1);
      await scene.send([
        ...orders,
        ...[3, 3, 2].map((units) => model.order('scarce', units)),
        model.order('sku-1', 4, { flaky: true }),
        model.bad('invalid', { payload: '{"eventId":"no-units"}' }),
        model.order('unheard-of', 1),
        contested,
        model.conflict(contested),
        ...orders,
      ]);
      scene.start({ outcomes });
      await scene.finish();
      await expectOutcomes(scene, outcomes, isApplied);
    },
  };
}

function killed(handler: HandlerMode): Script {
  return {
    name: `${handler} mode, with SIGKILL in the handler and on each side of its COMMIT`,
    leaseMs: SHORT_LEASE_MS,
    handler,
    async play(scene) {
      const outcomes = scene.newPlace();
      for (const point of [
        'inHandler',
        'beforeCommit',
        'afterCommit',
        'beforeAcknowledge',
      ] as const) {
        await scene.send(scene.orders(10));
        await (await scene.startHeld(point, { outcomes })).kill();
        const books = await scene.database.books();
        assert.deepEqual(scene.model.judge(books, { finished: false }), []);
        if (point === 'inHandler') assert.deepEqual(books.events, []);
        if (point === 'afterCommit') assert.notDeepEqual(books.events, []);
      }
      scene.start({ outcomes });
      await scene.finish();
      await expectOutcomes(scene, outcomes, isApplied);
    },
  };
}
