// A transaction's last writes travel with its COMMIT, but their errors are not the handler's.
import { SettingsError } from '@acklast/core';
import { expect, onTestFinished, test } from 'vitest';
import { messages, POOLS, useDatabase } from './support.js';

const setUp = useDatabase();

test.each(['direct', 'store-first'])(
  'a handler of one statement takes three round trips (%s)',
  async (mode) => {
    const t = await setUp();
    const transactions = [];
    t.pool.on('connect', (client) => {
      const query = client.query.bind(client);
      let sent = [];
      client.query = (config, ...rest) => {
        if (config.commands?.[0]?.text.startsWith('BEGIN')) sent = [];
        sent.push(config.text ?? config);
        if (sent.at(-1) === 'COMMIT') transactions.push(sent.splice(0));
        return query(config, ...rest);
      };
    });
    await t.drain(messages('a'), { mode, key: () => 'k' });
    expect(transactions.filter((sent) => sent.includes(t.insert))).toEqual([
      [expect.stringContaining('acklast.batches'), t.insert, 'COMMIT'],
    ]);
  },
);

test.each(POOLS)('losing the race for an ID costs no try (%s)', async (kind) => {
  const t = await setUp(kind);
  const rival = (await setUp()).inbox({ name: t.name, handle: t.write });
  let calls = 0;
  await t.drain(messages('a'), {
    retry: { maxTries: 1 },
    async handle(message, tx) {
      await t.write(message, tx);
      if (++calls === 1) await rival.receive(message);
    },
  });
  expect([calls, await t.effects(), await t.parked()]).toEqual([1, ['a'], []]);
  expect(t.observed.filter(({ type }) => type === 'fault')).toEqual([]);
});

test('slow writes leave a slow COMMIT its whole time', async () => {
  const t = await setUp();
  await t.select(`CREATE FUNCTION ${t.name}() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN PERFORM pg_sleep(TG_ARGV[0]::float); RETURN NEW; END';
    CREATE TRIGGER slow BEFORE INSERT ON acklast.markers FOR EACH ROW EXECUTE FUNCTION ${t.name}(2.6);
    CREATE CONSTRAINT TRIGGER slow AFTER INSERT ON ${t.name} INITIALLY DEFERRED
      FOR EACH ROW EXECUTE FUNCTION ${t.name}(3.5)`);
  onTestFinished(async () => void (await t.select('DROP TRIGGER slow ON acklast.markers')));
  expect(await t.inbox({ timeoutMs: 4000 }).receive({ id: 'a' })).toEqual({ status: 'applied' });
});

test.each([
  { mode: 'direct', change: 'INSERT', table: 'markers' },
  { mode: 'store-first', change: 'INSERT', table: 'pending' },
  { mode: 'store-first', change: 'DELETE', table: 'pending' },
])('nothing commits if a trigger drops an $change on $table', async ({ mode, change, table }) => {
  const t = await setUp();
  await t.select(`CREATE FUNCTION ${t.name}() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
    CREATE TRIGGER drops BEFORE ${change} ON acklast.${table} FOR EACH ROW EXECUTE FUNCTION ${t.name}()`);
  onTestFinished(async () => void (await t.select(`DROP TRIGGER drops ON acklast.${table}`)));
  const error = await t.drain(messages('a'), { mode }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(SettingsError);
  expect(error.message).toContain(`wrote 0 rows of acklast.${table} in place of 1`);
  expect(await t.effects()).toEqual([]);
});

test.each([
  { end: 'delay', handle: (_, tx) => tx.retryAfter(1) },
  { end: 'hold', handle: (_, tx) => tx.park('for now') },
])("the inbox stops if a trigger drops a stored message's $end", async ({ handle }) => {
  const t = await setUp();
  await t.select(`CREATE FUNCTION ${t.name}() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
    CREATE TRIGGER drops BEFORE UPDATE OF error ON acklast.pending FOR EACH ROW EXECUTE FUNCTION ${t.name}()`);
  onTestFinished(async () => void (await t.select('DROP TRIGGER drops ON acklast.pending')));
  const drained = t.drain(messages('a'), { mode: 'store-first', key: () => 'k', handle });
  await expect(drained).rejects.toThrow('wrote 0 rows of acklast.pending in place of 1');
  expect(await t.parked()).toEqual([]);
});
