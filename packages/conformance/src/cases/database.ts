// PostgreSQL fails under a worker that stays alive, and must go on by itself.
import assert from 'node:assert/strict';
import type { Harness } from '../harness.js';
import { type Script, SHORT_LEASE_MS } from '../scene.js';
import { expectNothingDone } from './delivery.js';

export function databaseCases({ postgres }: Harness): Script[] {
  return [
    {
      name: 'a backend is ended in the middle of a transaction',
      async play(scene) {
        await scene.send(scene.orders(60));
        const worker = await scene.startHeld('beforeCommit');
        assert.equal(await scene.database.endBackends(`state = 'idle in transaction'`), 1);
        await expectNothingDone(scene, 60);
        worker.proceed();
        await scene.finish();
      },
    },
    {
      name: 'the reply to COMMIT is dropped',
      async play(scene) {
        const proxy = await scene.proxy(postgres.url);
        await scene.send(scene.orders(60));
        const worker = await scene.startHeld('beforeCommit', { detours: proxy.detours });
        proxy.dropReplies();
        worker.proceed();
        await scene.until('the commit', async () => (await scene.recorded()) > 0);
        await scene.expectBacklog(60);
        assert.ok(proxy.cut() > 0);
        await scene.finish();
      },
    },
    {
      name: 'the connection goes silent with the stock rows locked',
      async play(scene) {
        const proxy = await scene.proxy(postgres.url);
        await scene.send(scene.orders(60));
        const settings = { detours: proxy.detours, timeoutMs: 2000 };
        const worker = await scene.startHeld('beforeCommit', settings);
        proxy.silence();
        worker.proceed();
        await scene.finish();
        assert.ok(worker.faults.some(({ part }) => part === 'database'));
      },
    },
    {
      name: 'the server is read-only after a failover',
      async play(scene) {
        const { database } = scene;
        const proxy = await scene.proxy(postgres.url);
        await scene.send(scene.orders(30));
        const worker = scene.start({ detours: proxy.detours });
        await scene.finish();
        const readOnly = `ALTER DATABASE ${database.name} SET default_transaction_read_only =`;
        await database.onServer(`${readOnly} on`);
        assert.ok(proxy.cut() > 0);
        await scene.send(scene.orders(60));
        await scene.until('a write to be turned down', () =>
          worker.faults.some(({ message }) => message.includes('read-only')),
        );
        await scene.expectBacklog(60);
        assert.equal(await scene.recorded(), 30);
        // Open connections stay read-only, as those to a demoted primary would.
        await database.onServer(`${readOnly} off`);
        await scene.finish();
      },
    },
    {
      name: 'two workers behind PgBouncer in transaction mode, one of them killed',
      leaseMs: SHORT_LEASE_MS,
      when: postgres.startPooler !== undefined,
      async play(scene) {
        const pooler = await postgres.startPooler?.(scene.database.url);
        assert.ok(pooler);
        scene.atEnd(() => pooler.stop());
        const settings = { databaseUrl: pooler.url, batchSize: 20 };
        const other = scene.newPlace();
        const orders = scene.orders(300);
        await scene.send(orders);
        await scene.send(orders.toReversed(), other);
        await (await scene.startHeld('beforeCommit', settings)).kill();
        scene.start(settings);
        scene.start({ ...settings, source: other });
        await scene.finish([scene.place, other]);
      },
    },
    {
      name: 'the server is killed and restarted in the middle of a transaction',
      when: postgres.restart !== undefined,
      exclusive: true,
      async play(scene) {
        await scene.send(scene.orders(500));
        const worker = await scene.startHeld('afterCommit', { batchSize: 50 });
        worker.proceed('beforeCommit');
        await scene.held(worker, 'beforeCommit');
        await postgres.restart?.();
        worker.proceed();
        await scene.finish();
      },
    },
    {
      name: 'with synchronous_commit off, a crash of the server loses nothing acknowledged',
      when: postgres.restart !== undefined,
      exclusive: true,
      async play(scene) {
        const configure = (...changes: string[]): Promise<void> =>
          scene.database.onServer(
            ...changes.map((change) => `ALTER SYSTEM ${change}`),
            'SELECT pg_reload_conf()',
          );
        scene.atEnd(() => configure('RESET synchronous_commit', 'RESET wal_writer_delay'));
        // A commit that does not wait for the disk now stays in memory for ten seconds.
        await configure('SET synchronous_commit = off', `SET wal_writer_delay = '10s'`);
        scene.start();
        // The server's own timer may save one round's commits, but a restart sets it back.
        for (let round = 0; round < 3; round++) {
          await scene.send(scene.orders(10));
          await scene.finish();
          await postgres.restart?.();
        }
        await scene.finish();
      },
    },
  ];
}
