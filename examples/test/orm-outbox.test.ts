import { createInbox, createOutbox, joinPool, SettingsError } from '@acklast/inbox';
import { createLedger } from '@acklast/ledger';
import { uniqueName } from '@acklast/servers';
import { beforeEach, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { ORMS, pool, takeOrders } from './orms.js';

beforeEach(async () => void (await takeOrders()));

/** What would change if it were taken for SQL or for a placeholder. */
const AWKWARD = `it's \\' "a" $1 $& ? :name \u{1f4e6}`;

function setUp() {
  const sent = [];
  const publisher = {
    description: 'memory',
    publish: async (messages) => void sent.push(...messages),
    close: async () => {},
  };
  const outbox = createOutbox({ name: uniqueName('orm'), pool, publisher });
  async function relayed() {
    await outbox.run({ untilIdle: true });
    return sent.map(({ key, payload }) => [key, JSON.parse(String(payload))]);
  }
  return { outbox, relayed };
}

describe.each(Object.entries(ORMS))('%s', (_, { db, insert, transact }) => {
  const place = (outbox, id, fails = false) =>
    transact(db, async (inner) => {
      await insert(inner, id);
      await outbox.publish(inner, { id, note: AWKWARD }, { key: AWKWARD });
      if (fails) throw new Error('undo');
    });
  const placeThree = async (outbox) => {
    await expect(place(outbox, 'x', true)).rejects.toThrow('undo');
    await place(outbox, 'a');
    await place(outbox, 'b');
  };
  const two = ['a', 'b'].map((id) => [AWKWARD, { id, note: AWKWARD }]);

  test('a message commits or rolls back with its transaction', async () => {
    const { outbox, relayed } = setUp();
    await placeThree(outbox);
    expect([await takeOrders(), await relayed()]).toEqual([['a', 'b'], two]);
  });

  test('and, in a handler, with the message that is handled', async () => {
    const { outbox, relayed } = setUp();
    const inbox = createInbox({
      name: uniqueName('orm'),
      pool,
      schema: z.string(),
      id: String,
      handle: (id, tx) => placeThree(outbox).then(() => id === 'refused' && tx.refuse('no')),
    });
    for (const id of ['"refused"', '"applied"']) await inbox.receive(id);
    expect([await takeOrders(), await relayed()]).toEqual([['a', 'b'], two]);
  });

  test('its root is refused', async () => {
    await expect(setUp().outbox.publish(db, {})).rejects.toThrow(/not in a transaction/);
  });
});

test("so are a pool, an idle client and TypeORM's root manager", async () => {
  const { outbox, relayed } = setUp();
  const idle = await pool.connect();
  try {
    for (const client of [
      pool,
      joinPool(pool),
      idle,
      ORMS.TypeORM.db.manager,
      {},
      'db',
      undefined,
    ]) {
      await expect(outbox.publish(client, {})).rejects.toThrow(SettingsError);
    }
  } finally {
    idle.release();
  }
  expect(await relayed()).toEqual([]);
});

test("TypeORM's query runner is taken while its transaction is open", async () => {
  const { outbox, relayed } = setUp();
  const runner = ORMS.TypeORM.db.createQueryRunner();
  await runner.startTransaction();
  await outbox.publish(runner, 1, { key: 'k' });
  await runner.commitTransaction();
  await expect(outbox.publish(runner, 2).finally(() => runner.release())).rejects.toThrow(
    SettingsError,
  );
  expect(await relayed()).toEqual([['k', 1]]);
});

test.each([
  ['Knex', (trx) => trx.client.acquireConnection()],
  ['TypeORM', (manager) => manager.queryRunner.connect()],
])("the ledger joins %s's transaction through its connection", async (name, connectionOf) => {
  const { db, transact } = ORMS[name];
  const ledger = createLedger({ pool });
  const event = { eventId: name, type: 'adjust', sku: 'mug', units: 1 };
  const apply = async (inner) => ledger.apply(event, { client: await connectionOf(inner) });
  const undone = transact(db, (inner) =>
    apply(inner).then(() => Promise.reject(new Error('undo'))),
  );
  await expect(undone).rejects.toThrow('undo');
  expect(await transact(db, apply)).not.toHaveProperty('duplicate', true);
  expect(await ledger.apply(event)).toMatchObject({ outcome: 'applied', duplicate: true });
});
