// The guarantee when nothing crashes.
import assert from 'node:assert/strict';
import type { Scene, Script } from '../scene.js';

export function deliveryCases(): Script[] {
  return [
    {
      name: 'a message is acknowledged only after its stock change has committed',
      async play(scene) {
        await scene.send(scene.orders(30));
        const worker = await scene.startHeld('beforeCommit');
        await expectNothingDone(scene, 30);
        worker.proceed();
        await scene.finish();
      },
    },
    {
      name: 'a duplicate is acknowledged with no second debit',
      async play(scene) {
        const orders = scene.orders(30);
        await scene.send(orders.flatMap((order) => [order, order]));
        const worker = scene.start();
        await scene.finish();
        const respelled = orders.map(({ id, sku, units, key }) => {
          return { key, payload: `{ "units": ${units}, "sku": "${sku}", "eventId": "${id}" }` };
        });
        await scene.send([...orders, ...respelled]);
        await scene.until('every copy to be delivered', () => worker.received >= 120);
        await scene.finish();
      },
    },
    {
      name: 'a reused ID is a conflict, and the first event stands',
      async play(scene) {
        const { model } = scene;
        const earlier = scene.orders(10);
        await scene.send(earlier);
        scene.start();
        await scene.finish();
        const later = scene.orders(10).flatMap((order) => [order, model.conflict(order)]);
        await scene.send([...earlier.map((order) => model.conflict(order)), ...later]);
        await scene.finish();
      },
    },
    {
      name: 'a refusal is recorded and acknowledged',
      async play(scene) {
        await scene.stock(['scarce'], 5);
        const { model } = scene;
        const scarce = [3, 3, 2, 1].map((units) => model.order('scarce', units));
        await scene.send([...scarce, model.order('unheard-of', 1), ...scene.orders(5)]);
        scene.start();
        await scene.finish();
      },
    },
    {
      name: 'under on-refusal wait, insufficient stock leaves no marker and no acknowledgement',
      async play(scene) {
        await scene.stock(['scarce'], 5);
        await scene.send([2, 2, 4, 1].map((units) => scene.model.order('scarce', units)));
        const worker = scene.start({ onRefusal: 'wait' });
        await scene.until('the third order to be tried twice', () => worker.blocked >= 2);
        await scene.expectBacklog(2);
        const { events, stock } = await scene.database.books();
        assert.deepEqual(events.map(({ id }) => id).sort(), ['e0', 'e1']);
        assert.equal(stock.find(({ sku }) => sku === 'scarce')?.onHand, 1);
        await scene.stock(['scarce'], 4);
        await scene.finish();
      },
    },
    failedWrite('a failed debit rolls the marker back', 'acklast.balances'),
    failedWrite('a failed marker rolls the debit back', 'acklast.markers'),
  ];
}

function failedWrite(name: string, table: string): Script {
  return {
    name,
    async play(scene) {
      const { database } = scene;
      await database.query(`ALTER TABLE ${table} ADD CONSTRAINT sabotage CHECK (false) NOT VALID`);
      await scene.send(scene.orders(30));
      const { faults } = scene.start();
      await scene.until(
        'the write to fail twice',
        () => faults.filter(({ message }) => message.includes('sabotage')).length >= 2,
      );
      await expectNothingDone(scene, 30);
      await database.query(`ALTER TABLE ${table} DROP CONSTRAINT sabotage`);
      await scene.finish();
    },
  };
}

/** No marker, no debit and no acknowledgement for any of the `sent` messages. */
export async function expectNothingDone(scene: Scene, sent: number): Promise<void> {
  await scene.expectBacklog(sent);
  const books = await scene.database.books();
  assert.deepEqual(books.events, [], 'events were marked by a transaction that did not commit');
  assert.deepEqual(scene.model.judge(books, { finished: false }), []);
}
