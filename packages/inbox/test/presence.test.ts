import { SettingsError } from '@acklast/core';
import { inboxStatus, retire, tidy, verdictOf } from '@acklast/postgres';
import { uniqueName, waitFor } from '@acklast/servers';
import { describe, expect, test } from 'vitest';
import { version } from '../package.json';
import { createOutbox } from '../src/library/create-outbox.js';
import { gate, memoryBroker, messages, POOLS, useDatabase } from './support.js';

const setUpInbox = useDatabase();

async function setUp({ onTestFinished }, kind = 'pg') {
  const t = await setUpInbox(kind, onTestFinished);
  const status = async () => (await inboxStatus(t.database, t.name))[0];
  const verdict = async () => verdictOf(await inboxStatus(t.database, t.name));
  const ofInbox = `inbox = (SELECT id FROM acklast.inboxes WHERE name = '${t.name}')`;
  return {
    ...t,
    status,
    verdict,
    ofInbox,
    says: (pattern) => waitFor(async () => pattern.test((await verdict()).text)),
    async start(options = {}) {
      const made = t.inbox(options);
      void made.run();
      await made.started;
      return made;
    },
  };
}

const named = (description, broker = memoryBroker()) => ({ description, open: broker.open });

describe.concurrent('presence', () => {
  test.for(POOLS)('on %s, each source is listed with no login', async (kind, context) => {
    const t = await setUp(context, kind);
    const busy = named('bus://me:secret@host/a', memoryBroker(messages('a')));
    const inbox = await t.start({ source: [busy, named('bus://host/b')] });
    await waitFor(async () => (await t.status()).workers[0]?.lastCommitAt);
    expect((await t.status()).workers).toMatchObject([
      { source: 'bus://***@host/a', kind: 'worker', role: 'active', pid: process.pid },
      { source: 'bus://host/b', version, lastCommitAt: null, waitingOn: null },
    ]);
    await inbox.stop();
    expect(await t.status()).toMatchObject({ workers: [], lastSeenAt: expect.any(String) });
    expect((await t.verdict()).text).toMatch(/^Stopped: no worker reads bus.* And 1 more problem/);
  });

  test('neither a process with no source nor a standby stands in for a reader', async (context) => {
    const t = await setUp(context);
    const reader = await t.start({ source: named('orders') });
    await t.says(/^Idle: nothing/);
    await reader.stop();
    await t.start();
    await waitFor(async () => (await t.status()).workers.length);
    expect((await t.verdict()).text).toBe('Stopped: no worker reads orders.');
    const open = ({ roster }) => roster.report('standby') ?? memoryBroker().open();
    await t.start({ source: { description: 'orders', open } });
    await t.says(/^Stopped: no worker reads orders \(a standby/);
    await t.start({ source: named('orders') });
    await t.says(/^Idle/);
  });

  test('a worker that cannot reach its broker reads nothing', async (context) => {
    const t = await setUp(context);
    const open = () => Promise.reject(new Error('bus://me:secret@host is away'));
    void t.inbox({ source: { description: 'orders', open } }).run();
    await t.says(/^Stopped: no worker reads orders \(broker: bus:..\*\*\*@host is away\)/);
  });

  test('a run that finishes, or whose source was never read, is not missed', async (context) => {
    const t = await setUp(context);
    await t.drain([]);
    const open = () => Promise.reject(new SettingsError('no such topic'));
    await expect(t.inbox({ source: { description: 'memory', open } }).run()).rejects.toThrow();
    expect(await t.verdict()).toMatchObject({ state: 'idle', since: expect.any(String) });
  });

  test('a backlog that outlasts the pace of work is behind', async (context) => {
    const t = await setUp(context);
    const { open, opened } = gate();
    await t.start({ source: memoryBroker(messages('a', 'b')), handle: () => opened });
    await t.says(/^Flowing: messages have just arrived/);
    await t.select(
      `UPDATE acklast.processes SET lag_since = now() - interval '1 min' WHERE ${t.ofInbox}`,
    );
    expect((await t.verdict()).text).toBe('Behind: memory has 2 messages waiting.');
    open();
    await t.says(/^Flowing: 2 messages settled/);
  });

  test('an inbox fed by receive needs a worker only for what it stores', async (context) => {
    const t = await setUp(context);
    await t.inbox().receive({ id: 'handled' });
    expect((await t.verdict()).state).toMatch(/flowing|idle/);
    const storing = t.inbox({ mode: 'store-first' });
    await storing.receive({ id: 'stored' });
    expect((await t.verdict()).text).toMatch(/^Stopped: no worker .* 1 stored message/);
    await retire(t.database, t.name);
    expect((await t.verdict()).state).toMatch(/flowing|idle/);
    await storing.receive({ id: 'after all' });
    expect((await t.verdict()).state).toBe('stopped');
  });

  test('a relay that cannot send is blocked, in a schema of its own', async (context) => {
    const { pool, name, database } = await setUp(context);
    const databaseSchema = uniqueName('other');
    const publish = () => Promise.reject(new Error('the bus is away'));
    const publisher = { description: 'bus', publish, async close() {} };
    const outbox = createOutbox({ name, pool, publisher, databaseSchema, observe() {} });
    const statuses = () => inboxStatus({ ...database, schemaName: databaseSchema });
    void outbox.run();
    await outbox.started;
    const client = await pool.connect();
    await client.query('BEGIN');
    await outbox.publish(client, { id: 'a' });
    await client.query('COMMIT').finally(() => client.release());
    await waitFor(async () => verdictOf(await statuses()).state === 'blocked');
    expect(verdictOf(await statuses()).text).toMatch(/cannot send 1 message \(the bus is away/);
    await outbox.stop();
    expect(verdictOf(await statuses()).text).toBe('Stopped: no relay is running.');
  });

  test('of the ended processes of a source, only the last is kept', async (context) => {
    const t = await setUp(context);
    for (let run = 0; run < 3; run++) await (await t.start({ source: memoryBroker() })).stop();
    await t.drain([]);
    await t.select(
      `UPDATE acklast.processes SET seen_at = seen_at - interval '2 days' WHERE ${t.ofInbox}`,
    );
    const { absent } = await t.status();
    await tidy(t.database);
    expect(await t.select(`SELECT FROM acklast.processes WHERE ${t.ofInbox}`)).toHaveLength(1);
    expect(await t.status()).toMatchObject({ absent: [absent[0]] });
  });

  test('a gap that two workers report is kept once, and no other warning is', async (context) => {
    const t = await setUp(context);
    function open({ warn }) {
      warn('the lease is short');
      warn('5 messages were deleted', { from: 2n, url: 'bus://me:secret@host' }, 'gap');
      return memoryBroker().open();
    }
    for (const _ of 'ab') await t.drain([], { source: { description: 'orders', open } });
    expect((await t.status()).gaps).toMatchObject([
      { source: 'orders', details: { from: '2', url: 'bus://***@host' } },
    ]);
  });
});
