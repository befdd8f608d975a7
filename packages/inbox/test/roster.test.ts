import { SettingsError, StoreError } from '@acklast/core';
import { waitFor } from '@acklast/servers';
import { describe, expect, test } from 'vitest';
import { memoryBroker, POOLS, useDatabase } from './support.js';

const setUp = useDatabase();

/** Runs an inbox on a source that keeps the context of each subscription. */
async function subscribe(inbox, options = {}, onOpen = async (_context) => {}) {
  const contexts = [];
  const source = {
    description: 'shared',
    async open(context) {
      await onOpen(context);
      contexts.push(context);
      return memoryBroker().open();
    },
  };
  const made = inbox({ source, ...options });
  const running = made.run();
  await Promise.race([running, waitFor(() => contexts.length > 0)]);
  return { contexts, roster: contexts[0].roster, stop: made.stop };
}

describe.concurrent.each(POOLS)('the roster, on %s', (kind) => {
  test('only an inbox with a key asks for order', async ({ onTestFinished }) => {
    const { inbox } = await setUp(kind, onTestFinished);
    expect((await subscribe(inbox)).contexts[0].ordered).toBe(false);
    expect((await subscribe(inbox, { key: ({ id }) => id })).contexts[0].ordered).toBe(true);
  });

  test('one worker has a turn until it ends it or stops', async ({ onTestFinished }) => {
    const { inbox, name } = await setUp(kind, onTestFinished);
    const [first, second] = [await subscribe(inbox), await subscribe(inbox)];
    expect(await first.roster.takeTurn(name)).toBe(true);
    expect(await second.roster.takeTurn(name)).toBe(false);
    expect(await second.roster.takeTurn(`${name} elsewhere`)).toBe(true);
    await first.roster.endTurn(name);
    expect(await second.roster.takeTurn(name)).toBe(true);
    await second.stop();
    expect(await first.roster.takeTurn(name)).toBe(true);
  });

  test('a turn is renewed, and losing it ends the subscription', async ({ onTestFinished }) => {
    const { inbox, name, select, observed } = await setUp(kind, onTestFinished);
    const { roster, contexts } = await subscribe(inbox);
    await roster.takeTurn(name);
    const turn = [`turn ${name}`];
    const expiry = async () =>
      (await select('SELECT expires_at FROM acklast.leases WHERE name = $1', turn))[0].expires_at;
    const first = await expiry();
    await waitFor(async () => (await expiry()) > first);
    await select(
      `UPDATE acklast.leases SET holder = 'other', expires_at = 'infinity' WHERE name = $1`,
      turn,
    );
    await waitFor(() => contexts.length === 2);
    expect(observed.find(({ type }) => type === 'fault').error.message).toMatch(/another worker/);
  });

  test('a second inbox is refused a place while the first runs', async ({ onTestFinished }) => {
    const { inbox, name } = await setUp(kind, onTestFinished);
    const claim = ({ roster }) => roster.claim(`the queue ${name}`);
    const workers = [await subscribe(inbox, {}, claim), await subscribe(inbox, {}, claim)];
    const refusal = await subscribe(inbox, { name: `${name}_2` }, claim).catch((error) => error);
    expect(refusal).toBeInstanceOf(SettingsError);
    expect(refusal.message).toContain(`another inbox is reading the queue ${name}`);
    await Promise.all(workers.map((worker) => worker.stop()));
    expect((await subscribe(inbox, { name: `${name}_2` }, claim)).contexts).toHaveLength(1);
  });

  test('a note that cannot be written leaves no session waiting', async ({ onTestFinished }) => {
    const { inbox, name, database, select } = await setUp(kind, onTestFinished);
    const { roster } = await subscribe(inbox);
    await roster.remember(name, 'one');
    // As a writer does while its commit waits for a standby.
    await database.withConnection(async ({ query }) => {
      await query('BEGIN');
      const { rows } = await query(
        'SELECT pg_backend_pid() AS pid FROM acklast.notes WHERE name = $1 FOR UPDATE',
        [name],
      );
      await expect(roster.remember(name, 'two')).rejects.toThrow(StoreError);
      const waiting = 'SELECT pid FROM pg_stat_activity WHERE $1 = ANY (pg_blocking_pids(pid))';
      expect(await select(waiting, [rows[0].pid])).toEqual([]);
      await query('ROLLBACK');
    });
  });

  test('a note outlives its worker, under a name of any length', async ({ onTestFinished }) => {
    const { inbox, name } = await setUp(kind, onTestFinished);
    const long = Array.from({ length: 2000 }, (_, index) => `${name}'\\é${index}`).join();
    const first = await subscribe(inbox);
    expect(await first.roster.recall(long)).toBeUndefined();
    await first.roster.remember(long, 'one');
    await first.roster.remember(long, 'two');
    await first.stop();
    expect(await (await subscribe(inbox)).roster.recall(long)).toBe('two');
  });
});
