import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import type { Observer } from '@acklast/core';
import { type InboxProgram, migrate, whenReachable } from '@acklast/inbox/runtime';
import { Option } from 'commander';
import { createLogger, Reporter } from './observe/log.js';
import { Tracing } from './observe/tracing.js';
import { Outcomes } from './outcomes.js';
import { type Adapters, type Broker, resolveBroker } from './settings/broker.js';
import { hasConnectionFlags } from './settings/connection.js';
import type { ConsumeFlags } from './settings/consume.js';
import { resolveDatabase } from './settings/database.js';
import type { Shutdown } from './shutdown.js';

/** Saying goodbye to a silent server must not hold up the exit. */
const CLOSE_MS = 1000;
/** Left alone, V8 lets a busy heap grow to four times what is live before it collects. */
const HEAP_GROWTH_PERCENT = 120;

/** Checks every setting that it can without a server, then runs the inbox until it is stopped. */
export async function runWorker(
  program: InboxProgram,
  flags: ConsumeFlags,
  adapters: Adapters,
  shutdown: Shutdown,
): Promise<void> {
  const { group, from, prefetch, leaseMs, batchSize, untilIdle, listen } = flags;
  const choices = Object.fromEntries(
    program.choices
      .map(([flag]) => new Option(flag).attributeName())
      .map((name) => [name, Reflect.get(flags, name)]),
  );
  const { stop } = shutdown;
  setFlagsFromString(`--heap-growing-percent=${HEAP_GROWTH_PERCENT}`);
  const database = resolveDatabase(flags);
  const broker = await resolveBroker(flags, adapters);
  const source = broker.adapter.source({ ...broker.settings, group, from, prefetch, leaseMs });
  const brokers: [Broker, ...Broker[]] = hasConnectionFlags(flags, 'outcomesBroker')
    ? [await resolveBroker(flags, adapters, 'outcomesBroker'), broker]
    : [broker];

  const log = createLogger(flags.logLevel);
  const reporter = new Reporter(log);
  const tracing = new Tracing(broker.adapter.system, flags.source);
  const observe: Observer = (observation) => {
    reporter.observe(observation);
    tracing.observe(observation);
    monitor?.observe(observation);
  };
  const outcomes = new Outcomes({
    name: flags.outcomes,
    brokers,
    source: broker,
    program,
    observe,
  });
  const monitor =
    listen &&
    (await (
      await import('./observe/monitor.js')
    ).startMonitor(listen, database, program.name, stop));
  if (monitor) log.info({ url: monitor.url }, 'listening');
  stop.addEventListener('abort', () => log.info({ signal: stop.reason }, 'stopping'));

  async function start(): Promise<void> {
    const migrations = await migrate(database, program.schema, flags);
    const destination = await outcomes.start(database);
    log.info(
      { database: database.description, group, ...choices, migrations, outcomes: destination },
      `${program.title} open`,
    );
  }

  try {
    if (await whenReachable(start, { observe, stop })) {
      await program.run({
        ...choices,
        ...shutdown,
        database,
        source: tracing.source(monitor?.watch(source) ?? source),
        publisherFor(destination) {
          const publisher = outcomes.publisherFor(destination);
          return publisher && tracing.publisher(publisher, destination.name);
        },
        batchSize,
        untilIdle,
        observe,
      });
    }
    reporter.finish();
  } finally {
    monitor?.close();
    const closed = Promise.allSettled([outcomes.close(), database.close(), tracing.flush()]);
    await Promise.race([closed, sleep(CLOSE_MS)]);
  }
}
