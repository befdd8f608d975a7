import { SettingsError } from '@acklast/core';
import { connectDatabase, migrate, setDestination } from '@acklast/postgres';
import { uniqueName, waitFor } from '@acklast/servers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { memoryBroker } from '../../inbox/test/support.js';
import { runLedger, stockInbox } from '../src/ledger.js';
import { LEDGER_SCHEMA, STOCK } from '../src/schema.js';
import { delivery, orders, useShop } from './shop.js';

const shop = useShop();
const hold = { eventId: 'h', type: 'hold', holdId: 'h', sku: 'A', units: 1 };

/** A role with the grants that the manual gives a worker. */
async function worker() {
  const role = uniqueName('worker');
  await shop.sql(`
    CREATE USER ${role} PASSWORD 'secret';
    GRANT USAGE ON SCHEMA acklast TO ${role};
    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA acklast TO ${role};
    GRANT USAGE, SELECT ON ALL SEQUENCES IN SCHEMA acklast TO ${role}`);
  const url = Object.assign(new URL(shop.url), { username: role, password: 'secret' }).href;
  const database = connectDatabase({ url });
  onTestFinished(async () => {
    await database.close();
    await shop.sql(`DROP OWNED BY ${role}; DROP USER ${role}`);
  });
  return { role, database };
}

describe('the destination changes', () => {
  test('while pg_dump holds its locks', async () => {
    const tables = await shop.sql(`SELECT tablename FROM pg_tables WHERE schemaname = 'acklast'`);
    const names = tables.map(({ tablename }) => `acklast.${tablename}`);
    await shop.holding(`LOCK TABLE ${names} IN ACCESS SHARE MODE`, async () => {
      await shop.announce();
      await setDestination(shop.database, STOCK, { broker: 'nats://broker', name: 'moved' });
      await shop.stock({ A: 1 });
      await shop.settle(orders('e', 1));
    });
    expect(await shop.outcomes()).toHaveLength(2);
  });

  test('for a transaction that was waiting to begin', async () => {
    await shop.stock({ A: 5 });
    await shop.settle(orders('warm', 1));
    const change = `LOCK TABLE acklast.inboxes IN EXCLUSIVE MODE;
      UPDATE acklast.inboxes SET destination = '{"broker":"nats://broker","name":"outcomes"}'`;
    const { running } = await shop.holding(change, async () => {
      const running = Promise.all([
        shop.settle(orders('e', 1), { timeoutMs: 60_000 }),
        shop.stock({ B: 1 }),
      ]);
      await shop.waitingOnLock(2);
      return { running };
    });
    await running;
    expect(await shop.outcomes()).toHaveLength(2);
  });
});

describe('sequences that are back at their start', () => {
  const rewind = () =>
    shop.sql(`SELECT setval(oid, 1, false) FROM pg_class
              WHERE relkind = 'S' AND relnamespace = 'acklast'::regnamespace`);

  test('are all mended by migrate', async () => {
    await shop.announce();
    await shop.stock({ A: 5 });
    await shop.settle(['unreadable']);
    await shop.sql(`INSERT INTO acklast.pending (inbox, event_id, waiting, run_at, tries, envelope)
                    VALUES (9, 'stored', false, now(), 0, '{}');
                    INSERT INTO acklast.gaps (inbox, digest, source, message, details) VALUES (9, '', '', '', '{}')`);
    await rewind();
    await migrate(shop.database, LEDGER_SCHEMA);
    const unmended = `SELECT sequencename FROM pg_sequences WHERE last_value IS NULL`;
    expect(await shop.sql(unmended)).toEqual([]);
  });

  test('are mended under a running worker, before an outcome can jump the queue', async () => {
    await shop.stock({ A: 5 });
    await shop.announce();
    await shop.sql(`SELECT setval('acklast.outbox_id_seq', 500), setval('acklast.batches', 500)`);
    const inbox = stockInbox(shop.database);
    const settle = (prefix) => inbox.settle(inbox.decode(orders(prefix, 1).map(delivery)));
    await settle('before');
    await rewind();
    await expect(settle('after')).rejects.toMatchObject({ name: 'StaleReadError' });
    await settle('after');
    expect(await shop.outcomes()).toMatchObject([{ eventId: 'before0' }, { eventId: 'after0' }]);
    await shop.expectClean();
  });

  test('stop a role that may not set them, with SQL that does', async () => {
    await shop.stock({ A: 5 });
    const { database } = await worker();
    await rewind();
    const error = await migrate(database, LEDGER_SCHEMA).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(SettingsError);
    await shop.sql(error.message.slice(error.message.indexOf('SELECT')));
    expect(await migrate(database, LEDGER_SCHEMA)).toEqual([]);
  });
});

describe('a running worker stops', () => {
  /** One that has acknowledged a message. `ended` gives what it rejects with. */
  async function running() {
    await shop.stock({ A: 5 });
    const { role, database } = await worker();
    const source = memoryBroker(orders('first', 1));
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    const controls = { observe() {}, stop: stop.signal, abandon: stop.signal };
    const ended = runLedger({ database, source, ...controls }).catch((error) => error);
    await waitFor(() => source.acknowledged === 1);
    return { role, source, ended };
  }
  const refusal = (cause) => ({ name: 'SettingsError', message: expect.stringMatching(cause) });

  test.each([
    ['a revoked grant', 'REVOKE INSERT ON acklast.markers FROM ROLE', /permission denied.*markers/],
    ['a missing table', 'ALTER TABLE acklast.journal RENAME TO ROLE', /journal.*42P01/],
  ])('on %s, and acknowledges nothing more', async (_, change, cause) => {
    const { role, source, ended } = await running();
    onTestFinished(() => shop.sql(`ALTER TABLE IF EXISTS acklast.${role} RENAME TO journal`));
    await shop.sql(change.replace('ROLE', role));
    source.send(...orders('second', 1));
    expect(await ended).toMatchObject(refusal(cause));
    expect(source.acknowledged).toBe(1);
  });

  test('when it connects again after its password has changed', async () => {
    const { role, ended } = await running();
    await shop.sql(`ALTER USER ${role} PASSWORD 'other'`);
    const cutOff = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = $1`;
    const error = await waitFor(() =>
      Promise.race([ended, shop.sql(cutOff, [role]).then(() => false)]),
    );
    expect(error).toMatchObject(refusal(/password authentication failed/));
  });
});

test('an added constraint fails its batch, as neither an outage nor a result', async () => {
  await shop.stock({ A: 5 });
  await shop.sql(`ALTER TABLE acklast.balances ADD CONSTRAINT reserve CHECK (on_hand > 4)`);
  onTestFinished(() => shop.sql('ALTER TABLE acklast.balances DROP CONSTRAINT reserve'));
  await expect(shop.settle(orders('e', 1))).rejects.toMatchObject({
    name: 'BatchError',
    costsTry: false,
  });
});

test.each([
  ['UPDATE', 'balances', orders('e', 1)],
  ['UPDATE', 'holds', [{ eventId: 'c', type: 'confirm', holdId: 'h' }]],
  ['INSERT', 'markers', orders('e', 1)],
  ['INSERT', 'markers', orders('e', 1000)],
])('an %s of %s that changes too few rows commits nothing', async (verb, table, batch) => {
  await shop.stock({ A: 5 });
  await shop.settle([hold]);
  await shop.sql(`
    CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
    CREATE TRIGGER skip BEFORE ${verb} ON acklast.${table} FOR EACH ROW EXECUTE FUNCTION skip()`);
  onTestFinished(() => shop.sql('DROP FUNCTION skip CASCADE'));
  await expect(shop.settle(batch)).rejects.toThrow(`0 rows of acklast.${table}`);
  expect(await shop.balances()).toEqual({ A: [5, 1] });
  expect(await shop.sql('SELECT event_id FROM acklast.events')).toEqual([{ event_id: 'h' }]);
});

test.each([1, 1000])('a batch with %i orders writes its tables in one order', async (size) => {
  await shop.stock({ A: 5000 });
  await shop.sql(`
    CREATE TABLE written (n serial, name text);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
      'BEGIN INSERT INTO written (name) VALUES (TG_TABLE_NAME); RETURN NEW; END'`);
  onTestFinished(() => shop.sql('DROP FUNCTION note CASCADE; DROP TABLE written'));
  for (const table of ['markers', 'holds', 'balances']) {
    await shop.sql(`CREATE TRIGGER note BEFORE INSERT OR UPDATE ON acklast.${table}
                    FOR EACH ROW EXECUTE FUNCTION note()`);
  }
  const receipt = { eventId: 'in', type: 'adjust', sku: 'B', units: 1 };
  await shop.settle([receipt, hold, ...orders('e', size)]);
  const names = (await shop.sql('SELECT name FROM written ORDER BY n')).map(({ name }) => name);
  expect(names).toEqual([...Array(size + 2).fill('markers'), 'holds', 'balances', 'balances']);
});
