import { setTimeout as sleep } from 'node:timers/promises';
import { kafkaPublisher } from '@acklast/kafka';
import { service, uniqueName, waitFor } from '@acklast/servers';
import { expect, onTestFinished, test } from 'vitest';
import { startApp, startServer, stocked } from './support.js';

const CLIENTS = 200;
const ROUNDS = 12;
const STOCK = { A: 700, B: 500 };

test('clients that race through two servers and a worker, all being killed, buy exactly the stock', async () => {
  const { url, sql, expectClean } = await stocked(STOCK);
  const [broker, name] = [await service('kafka'), uniqueName('race')];
  const publisher = kafkaPublisher({ url: broker, name });
  onTestFinished(() => publisher.close());
  const env = {
    DATABASE_URL: url,
    BROKER_URL: broker,
    ACKLAST_SOURCE: name,
    ACKLAST_LEASE_MS: '6000',
  };
  const servers = await Promise.all([startServer(url), startServer(url)]);
  let worker = startApp('kafka-worker', [], env);
  await worker.logged('consuming');

  const answers = [];
  let resent = 0;
  async function send(event, to: number) {
    for (; ; to++, resent++) {
      const answer = await servers[to % 2].post(event).catch(() => undefined);
      if (answer?.status === 200) return answers.push(answer.body);
      expect(answer?.status ?? 503).toBe(503);
      await sleep(10);
    }
  }

  for (let round = 0; round < ROUNDS; round++) {
    const events = Array.from({ length: CLIENTS }, (_, n) => ({
      eventId: `${round}-${n}`,
      sku: n % 2 ? 'A' : 'B',
      units: 1,
    }));
    const byBroker = [
      ...events.filter((_, n) => n % 3 === 0),
      { eventId: `only-${round}`, sku: 'A', units: 1 },
    ];
    const before = answers.length;
    const sending = Promise.all([
      publisher.publish(
        byBroker.map((event) => ({ key: event.sku, payload: JSON.stringify(event) })),
      ),
      ...events.flatMap((event, n) => [send(event, n), send(event, n % 5 ? n + 1 : n)]),
    ]);
    while (answers.length < before + 20) await sleep(0);
    if (round % 4 === 3) {
      await worker.kill();
      worker = startApp('kafka-worker', [], env);
    } else if (round % 4 < 2) {
      await servers[round % 2].kill();
      servers[round % 2] = await startServer(url);
    }
    await sending;
  }

  const decided = () => sql('SELECT event_id, outcome FROM acklast.events');
  await waitFor(async () => (await decided()).length === ROUNDS * (CLIENTS + 1));
  const ledger = new Map((await decided()).map((row) => [row.event_id, row.outcome]));
  expect(answers).toHaveLength(2 * ROUNDS * CLIENTS);
  expect(answers.filter(({ eventId, outcome }) => ledger.get(eventId) !== outcome)).toEqual([]);
  const firsts = answers.filter(({ duplicate }) => !duplicate).map(({ eventId }) => eventId);
  expect(new Set(firsts).size).toBe(firsts.length);
  expect([...ledger.values()].filter((outcome) => outcome === 'applied')).toHaveLength(
    STOCK.A + STOCK.B,
  );
  expect(await sql('SELECT DISTINCT on_hand::int FROM acklast.stock')).toEqual([{ on_hand: 0 }]);
  expect(resent).toBeGreaterThan(0);
  await expectClean();
});
