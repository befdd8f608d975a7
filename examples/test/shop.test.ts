import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { createDatabase, freePort, service, uniqueName, waitFor } from '@acklast/servers';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { createProject, TABLES } from '../src/project.js';

/** Takes OTLP as JSON. */
async function startCollector() {
  const spans = [];
  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => undefined);
    for (const { resource, scopeSpans } of body?.resourceSpans ?? []) {
      const from = resource.attributes.find(({ key }) => key === 'service.name').value.stringValue;
      spans.push(...scopeSpans.flatMap((scope) => scope.spans.map((span) => ({ ...span, from }))));
    }
    response.end('{}');
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return { spans, url: `http://127.0.0.1:${server.address().port}` };
}

/** One service, with a database of its own. */
async function startService(project, name, shared) {
  const database = await createDatabase();
  const pool = new pg.Pool({ connectionString: database.url });
  await pool.query(TABLES);
  const env = { ...process.env, ...shared, DATABASE_URL: database.url, OTEL_SERVICE_NAME: name };
  function start() {
    const program = join(project, 'shop', `${name}.js`);
    const child = spawn(process.execPath, [program], {
      env,
      stdio: ['ignore', 'ignore', 'inherit'],
    });
    const exited = once(child, 'exit');
    return (signal) => {
      child.kill(signal);
      return exited;
    };
  }
  let end = start();
  onTestFinished(() =>
    end('SIGKILL')
      .then(() => pool.end())
      .then(database.drop),
  );
  const select = async (text) => (await pool.query(text)).rows;

  async function kill() {
    expect(await end('SIGKILL')).toEqual([null, 'SIGKILL']);
    end = start();
  }

  /** Kills it while a transaction of its own waits to write to `table`. */
  async function killAt(table) {
    const holder = await pool.connect();
    try {
      await holder.query(`BEGIN; LOCK ${table} IN SHARE MODE`);
      const waiting = `SELECT FROM pg_locks WHERE relation = '${table}'::regclass AND NOT granted
                       AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`;
      await waitFor(async () => (await select(waiting)).length > 0, {
        what: `a write to ${table}`,
      });
      await kill();
    } finally {
      holder.release(true);
    }
  }
  return { select, kill, killAt, stop: () => end('SIGTERM') };
}

const traceOf = (n) => (n + 1).toString(16).padStart(32, '0');

test('through kills of both services, each order is billed once, in the trace of its request', async () => {
  const project = createProject();
  onTestFinished(() => rmSync(project, { recursive: true }));
  const collector = await startCollector();
  const env = {
    AMQP_URL: await service('amqp'),
    SOURCE: uniqueName('orders'),
    PORT: String(await freePort()),
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
  };
  const orders = await startService(project, 'orders', env);
  const billing = await startService(project, 'billing', env);

  let count = 0;
  /** Sends the next order until it is taken, as a caller must. */
  async function order() {
    const n = count++;
    const lines = [
      { sku: 'mug', cents: n },
      { sku: 'post', cents: 300 },
    ];
    const request = {
      method: 'POST',
      headers: { traceparent: `00-${traceOf(n)}-00000000000000aa-01` },
      body: JSON.stringify({ id: `o-${n}`, customer: `c-${n % 7}`, lines }),
    };
    const send = () => fetch(`http://127.0.0.1:${env.PORT}/orders`, request).catch(() => undefined);
    await waitFor(async () => (await send())?.ok, { what: `order ${n}` });
  }
  const bills = () => billing.select('SELECT order_id, cents, trace_id FROM bills ORDER BY cents');
  const billed = (least) => waitFor(async () => (await bills()).length >= least, { what: 'bills' });

  let isOpen = true;
  const customers = [1, 2].map(async () => {
    while (isOpen) await order();
  });
  try {
    await billed(10);
    // The order is written and its message is not; the message is delivered and its bill is not written.
    await Promise.all([orders.killAt('acklast.outbox'), billing.killAt('bills')]);
    for (let round = 0; round < 2; round++) {
      await billed(count + 10);
      await Promise.all([orders.kill(), billing.kill()]);
    }
  } finally {
    isOpen = false;
    await Promise.all(customers);
  }
  await order();
  await waitFor(async () => (await orders.select('SELECT FROM acklast.outbox')).length === 0);
  await billed(count);
  expect(await Promise.all([orders.stop(), billing.stop()])).toEqual([
    [0, null],
    [0, null],
  ]);

  const billFor = (_, n) => ({ order_id: `o-${n}`, cents: n + 300, trace_id: traceOf(n) });
  expect(await bills()).toEqual(Array.from({ length: count }, billFor));
  expect(await orders.select('SELECT FROM shop_orders')).toHaveLength(count);
  expect(await billing.select('SELECT * FROM acklast.parked')).toEqual([]);

  // A kill loses the spans that were not yet exported, but none came after the last order.
  const trace = collector.spans.filter((span) => span.traceId === traceOf(count - 1));
  const request = trace.find((span) => span.from === 'orders');
  expect(request).toMatchObject({ name: 'POST /orders', parentSpanId: '00000000000000aa' });
  expect(trace.filter((span) => span.from === 'billing')).toMatchObject([
    { name: `process ${env.SOURCE}`, parentSpanId: request.spanId },
  ]);
});
