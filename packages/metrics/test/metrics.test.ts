import { createInbox, createOutbox } from '@acklast/inbox';
import { createDatabase } from '@acklast/servers';
import { testBroker } from '@acklast/testing';
import pg from 'pg';
import { Registry } from 'prom-client';
import { expect, onTestFinished, test } from 'vitest';
import { registerMetrics } from '../src/index.js';

test('inboxes and outboxes share a registry, each under its name', async () => {
  const { url, drop } = await createDatabase();
  const pool = new pg.Pool({ connectionString: url });
  onTestFinished(() => pool.end().then(drop));
  const { source, publisher, deliver } = testBroker();
  const schema = { '~standard': { validate: (value) => ({ value }) } };
  const inbox = createInbox({
    name: 'in',
    pool,
    source,
    schema,
    id: String,
    handle() {},
    observe() {},
  });
  const outbox = createOutbox({ name: 'out', pool, publisher });
  const registry = registerMetrics([inbox], new Registry());
  registerMetrics([inbox, outbox], registry);
  for (const value of [1, 1, null]) deliver(value);
  await inbox.run({ untilIdle: true });
  void outbox.run();
  await outbox.started;
  const lines = (await registry.metrics().finally(outbox.stop)).split('\n');
  expect(lines).toEqual(
    expect.arrayContaining([
      'acklast_events_total{inbox="in",result="applied"} 1',
      'acklast_events_total{inbox="in",result="duplicate"} 1',
      'acklast_parked_messages{inbox="in"} 1',
      'acklast_parked_messages{inbox="out"} 0',
      'acklast_ready{inbox="in"} 0',
      'acklast_ready{inbox="out"} 1',
    ]),
  );
});
