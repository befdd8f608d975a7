import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { inboxStatus } from '@acklast/postgres';
import { service, waitFor } from '@acklast/servers';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { describe, expect, test } from 'vitest';
import { type Kind, launch, publish, reserve, shop } from './support.js';

const CLI = fileURLToPath(new URL('../../../apps/cli/dist/main.js', import.meta.url));

async function setUp(context, kind: Kind) {
  const ledger = await shop(context);
  const url = await service(kind);
  const env = { ...ledger.env, BROKER_URL: url };
  const status = async () => (await inboxStatus(ledger.database))[0];
  return {
    ...ledger,
    status,
    send: (...events) => publish(kind, { ...ledger.broker, url }, events),
    start: (...args) => launch(context, kind, args, env),
    acklast: (...args) =>
      new Promise<{ code; stdout; stderr }>((resolve) =>
        execFile(process.execPath, [CLI, ...args], { env }, (error, stdout, stderr) =>
          resolve({ code: error?.code ?? 0, stdout, stderr }),
        ),
      ),
  };
}

describe.concurrent('acklast status', () => {
  test.for(['kafka', 'amqp', 'nats'] as const)(
    'says that a worker on %s is blocked, and misses it after a kill',
    async (kind, context) => {
      const t = await setUp(context, kind);
      await t.send(reserve('first'), reserve('greedy', 20), reserve('behind'));
      const worker = t.start('--on-refusal', 'wait');
      await waitFor(async () => {
        const [live] = (await t.status()).workers;
        return live?.lag > 0 && live.waitingOn?.includes('greedy');
      });
      const [{ workers, verdict }] = JSON.parse((await t.acklast('status', '--json')).stdout);
      expect(verdict).toMatchObject({ state: 'blocked', text: expect.stringMatching(/"greedy"/) });
      expect(workers).toMatchObject([
        { kind: 'worker', role: 'active', lastCommitAt: expect.any(String) },
      ]);
      expect(workers[0].source).toContain(t.broker.name);
      expect(JSON.stringify(await t.query('TABLE acklast.processes'))).not.toMatch(/@|guest/);

      await worker.stop('SIGKILL');
      const killedAt = Date.parse((await t.status()).checkedAt);
      // A slow machine looks less often, but must never see the worker after its time.
      let lastListedAt = killedAt;
      await waitFor(async () => {
        const { workers, checkedAt } = await t.status();
        if (workers.length > 0) lastListedAt = Date.parse(checkedAt);
        return workers.length === 0;
      });
      expect(lastListedAt - killedAt).toBeLessThan(15_000);
      const { code, stdout } = await t.acklast('status');
      expect(code).toBe(0);
      expect(stdout).toMatch(/^Stopped: no worker reads .* messages? waiting\. Since 20/);
      expect(stdout).not.toContain('greedy');
      expect((await t.acklast('events', 'show', 'greedy')).stdout).toContain('that has gone');
    },
  );

  test('misses a stopped worker at once, until its source is retired', async (context) => {
    const t = await setUp(context, 'nats');
    const worker = t.start();
    await worker.logged(/^active$/);
    await waitFor(async () => (await t.status()).workers[0]?.role === 'active');
    const [{ source }] = (await t.status()).workers;
    expect((await t.acklast('status')).stdout).toMatch(/^Idle: .*PROCESS.*worker .* active/s);
    expect((await t.acklast('retire', 'stock')).stderr).toContain('is running');

    await worker.stop();
    expect((await t.status()).workers).toEqual([]);
    expect(await t.acklast('status', '--check')).toMatchObject({
      code: 2,
      stdout: expect.stringMatching(/^Stopped: [^\n]*\n$/),
    });
    expect((await t.acklast('retire', 'stock', 'another')).stderr).toContain(`only ${source}`);
    expect((await t.acklast('retire', 'stock', source)).code).toBe(0);
    expect((await t.acklast('status', '--check')).code).toBe(0);
  });

  test('keeps a gap after its worker has gone, until it is dismissed', async (context) => {
    const t = await setUp(context, 'nats');
    await t.send(reserve('read'));
    await t.start('--until-idle').exited;
    await t.send(reserve('lost'), reserve('lost too'), reserve('kept'));
    const client = await connect({ servers: t.broker.url });
    const { streams } = await jetstreamManager(client);
    await streams.update(await streams.find(t.broker.name), { discard: 'old', max_msgs: 1 });
    await client.close();
    await t.start('--until-idle').exited;

    const { stdout } = await t.acklast('status');
    const [, id] = /Gap (\d+) in .*2 messages left the stream unread/.exec(stdout);
    expect(await t.acklast('status', '--check')).toMatchObject({
      code: 2,
      stdout: expect.stringContaining('1 gap'),
    });
    expect(await t.acklast('dismiss', id, '999')).toMatchObject({
      code: 1,
      stdout: 'Dismissed 1 gap.\n',
      stderr: 'error: there is no gap 999\n',
    });
    expect((await t.status()).gaps).toEqual([]);
  });
});
