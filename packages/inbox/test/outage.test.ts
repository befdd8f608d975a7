import { startServer, waitFor } from '@acklast/servers';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { gate, memoryBroker, messages, POOLS, useDatabase } from './support.js';

let server: Awaited<ReturnType<typeof startServer>>;
beforeAll(async () => {
  server = await startServer('postgres');
});
afterAll(() => server.stop());
const setUp = useDatabase(() => server.url);

/** An inbox with one try, whose handler is between two statements until `outage` opens. */
async function caughtMidway(kind, mode, outage, options) {
  const t = await setUp(kind);
  const source = memoryBroker(messages('a'));
  const midway = gate();
  async function handle(message, tx) {
    await t.write(message, tx);
    midway.open();
    await outage.opened;
    await tx.query('SELECT 1');
  }
  const inbox = t.inbox({ source, mode, handle, retry: { maxTries: 1 }, ...options });
  const done = inbox.run({ untilIdle: true });
  await midway.opened;
  return { ...t, source, mode, done };
}

test.each([
  { what: 'is killed', fail: 'kill', mend: 'start', faults: 4, options: {} },
  {
    what: 'freezes past the timeout',
    fail: 'pause',
    mend: 'resume',
    faults: 1,
    options: { timeoutMs: 4000 },
  },
])('a database that $what uses up no tries', async ({ fail, mend, faults, options }) => {
  const outage = gate();
  const runs = await Promise.all(
    POOLS.flatMap((kind) =>
      ['direct', 'store-first'].map((mode) => caughtMidway(kind, mode, outage, options)),
    ),
  );
  await server[fail]();
  outage.open();
  const faultsOf = (t) => t.observed.filter(({ type }) => type === 'fault').length;
  await waitFor(() => runs.every((t) => faultsOf(t) >= faults));
  for (const t of runs) expect(t.source.acknowledged).toBe(t.mode === 'direct' ? 0 : 1);
  await server[mend]();
  for (const t of runs) {
    await t.done;
    expect([await t.effects(), await t.parked()]).toEqual([['a'], []]);
  }
});
