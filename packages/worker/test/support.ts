import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { amqpAdapter } from '@acklast/amqp';
import type { BrokerSettings, TraceContext } from '@acklast/core';
import { kafkaAdapter } from '@acklast/kafka';
import { importStock, LEDGER_SCHEMA } from '@acklast/ledger/runtime';
import { natsAdapter } from '@acklast/nats';
import { connectDatabase, migrate } from '@acklast/postgres';
import { createDatabase, service, uniqueName, waitFor } from '@acklast/servers';
import pg from 'pg';
import type { TestContext } from 'vitest';

const adapters = { kafka: kafkaAdapter, amqp: amqpAdapter, nats: natsAdapter };
export type Kind = keyof typeof adapters;

export const fixture = (name: string) => new URL(`fixtures/${name}`, import.meta.url);

/** Starts an app as a user would, with none of this process's settings. */
export function launch(context: TestContext, app: Kind | 'any', args: string[], env = {}) {
  const main =
    app === 'any'
      ? fixture('any-broker.js')
      : new URL(`../../../apps/${app}-worker/dist/main.js`, import.meta.url);
  const child = spawn(process.execPath, [fileURLToPath(main), ...args], { env });
  context.onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  let ended = false;
  const exited = once(child, 'close').then(([code]) => {
    ended = true;
    return { code, ...output };
  });
  const logs = (pattern = /./) => jsonLines(output.stdout).filter(({ msg }) => pattern.test(msg));
  const logged = (pattern: RegExp) =>
    waitFor(
      () => {
        const [line] = logs(pattern);
        if (!line && ended) throw new Error(`The worker ended: ${output.stdout}${output.stderr}`);
        return line;
      },
      { what: `the log line ${pattern}` },
    );
  async function get(path: string) {
    const response = await fetch((await logged(/^listening$/)).url + path);
    return { status: response.status, text: await response.text() };
  }
  /** Waits until /readyz answers with this status and a matching reason. */
  async function readiness(status: number, reason = /./) {
    let last = { status: 0, text: '' };
    await waitFor(async () => {
      last = await get('/readyz');
      return last.status === status && reason.test(last.text);
    }).catch((cause) => Promise.reject(new Error(`/readyz said ${last.text}`, { cause })));
  }
  async function metrics() {
    const lines = (await get('/metrics')).text.split('\n').filter((line) => /^\w/.test(line));
    return Object.fromEntries(
      lines.map((line) => line.split(' ')).map(([name, n]) => [name, Number(n)]),
    );
  }
  function stop(signal: NodeJS.Signals = 'SIGTERM') {
    child.kill(signal);
    return exited;
  }
  return { exited, logs, logged, get, readiness, metrics, stop };
}

export function jsonLines(text: string) {
  return text
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}

export function folder(context: TestContext) {
  const path = mkdtempSync(join(tmpdir(), 'acklast-worker-'));
  context.onTestFinished(() => rmSync(path, { recursive: true, force: true }));
  return (name: string, text?: string) => {
    if (text !== undefined) writeFileSync(join(path, name), text);
    return join(path, name);
  };
}

export const reserve = (eventId: string, units = 1) => ({ eventId, sku: 'tea', units });

export async function publish(
  kind: Kind,
  settings: BrokerSettings,
  events: object[],
  trace?: TraceContext,
) {
  const publisher = adapters[kind].publisher(settings);
  const messages = events.map((event) => ({ payload: JSON.stringify(event), key: 'tea', trace }));
  await publisher.publish(messages).finally(() => publisher.close());
}

/** Reads the first messages of a topic, queue or subject, and acknowledges none. */
export async function read(kind: Kind, settings: BrokerSettings, count: number) {
  const subscription = await adapters[kind]
    .source(settings)
    .open({ defaultGroup: uniqueName('reader'), warn() {} });
  const deadline = AbortSignal.timeout(60_000);
  const messages = [];
  while (messages.length < count && !deadline.aborted) {
    for (const { payload, trace } of await subscription.receive(count, deadline)) {
      messages.push({ ...JSON.parse(Buffer.from(payload ?? []).toString()), trace });
    }
  }
  await subscription.close();
  return messages;
}

async function connect(url: string) {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  return client;
}

/** A new ledger with 10 units of tea, and a new subject for it to consume. */
export async function shop(
  context: TestContext,
  servers: { postgres?: string; nats?: string } = {},
) {
  const { url, drop } = await createDatabase(servers.postgres);
  const database = connectDatabase({ url });
  context.onTestFinished(async () => {
    await database.close();
    if (!servers.postgres) await drop();
  });
  await migrate(database, LEDGER_SCHEMA);
  const addTea = (units: number) =>
    importStock(database, [{ line: 1, sku: 'tea', units }], { mode: 'add' });
  await addTea(10);
  const broker = { url: servers.nats ?? (await service('nats')), name: uniqueName('orders') };
  const env = { DATABASE_URL: url, BROKER_URL: broker.url, ACKLAST_SOURCE: broker.name };
  async function query(text: string) {
    const client = await connect(url);
    return (await client.query(text).finally(() => client.end())).rows;
  }
  return {
    url,
    database,
    broker,
    env,
    addTea,
    query,
    tea: async () => Number((await query('SELECT available FROM acklast.stock'))[0].available),
    send: (...events: object[]) => publish('nats', broker, events),
    start: (...args: string[]) =>
      launch(context, 'nats', ['--listen', '127.0.0.1:0', ...args], env),
    /** Holds the stock row until the returned function is called. */
    async lockTea() {
      const client = await connect(url);
      await client.query('BEGIN; SELECT FROM acklast.stock FOR UPDATE');
      return () => client.end();
    },
    someoneWaitsForLock: () =>
      waitFor(
        async () =>
          (
            await query(
              `SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`,
            )
          ).length,
      ),
  };
}
