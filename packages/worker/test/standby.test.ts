import { service, waitFor } from '@acklast/servers';
import { describe, expect, test } from 'vitest';
import { launch, publish, reserve, shop } from './support.js';

describe.concurrent.each(['amqp', 'nats'] as const)('two workers on %s', (kind) => {
  async function setUp(context) {
    const { env, broker, tea } = await shop(context);
    const url = await service(kind);
    return {
      tea,
      send: (...events) => publish(kind, { ...broker, url }, events),
      start: (args = [], more = {}) =>
        launch(context, kind, ['--listen', '127.0.0.1:0', ...args], {
          ...env,
          BROKER_URL: url,
          ...more,
        }),
    };
  }

  test('one stands by, is ready, and takes over after a kill', async (context) => {
    const { start, send, tea } = await setUp(context);
    const first = start();
    await first.logged(/^active$/);
    const second = start();
    await second.logged(/^standing by$/);
    await second.readiness(200);
    expect((await first.metrics()).acklast_standby).toBe(0);
    expect((await second.metrics()).acklast_standby).toBe(1);

    await first.stop('SIGKILL');
    await send(reserve('a'));
    await waitFor(async () => (await tea()) === 9);
    expect((await second.metrics()).acklast_standby).toBe(0);
  });

  test('a standby with --until-idle exits once the active one has caught up', async (context) => {
    const { start, send, tea } = await setUp(context);
    await start().logged(/^active$/);
    await send(reserve('a'));
    await waitFor(async () => (await tea()) === 9);
    expect((await start(['--until-idle']).exited).code).toBe(0);
  });

  test('--no-ordered and its variables let them all share the work', async (context) => {
    const { start, send } = await setUp(context);
    await send();
    const workers = [
      start(['--no-ordered', '--prefetch', '1']),
      start(['--prefetch', '1'], { ACKLAST_NO_ORDERED: 'true' }),
      start(['--prefetch', '1'], { ACKLAST_ORDERED: 'false' }),
    ];
    await Promise.all(workers.map((worker) => worker.logged(/^consuming$/)));
    let sent = 0;
    await waitFor(async () => {
      await send(...Array.from({ length: 12 }, () => reserve(`e${sent++}`)));
      const metrics = await Promise.all(workers.map((worker) => worker.metrics()));
      return metrics.every((each) => each.acklast_batch_size_count > 0);
    });
    expect(workers.flatMap((worker) => worker.logs(/^standing by$/))).toEqual([]);
  });
});
