import { setTimeout as sleep } from 'node:timers/promises';
import type { Observation } from '@acklast/core';
import { type Database, type InboxStatus, inboxStatus } from '@acklast/inbox/runtime';
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import type { Health } from './health.js';
import { Probe } from './probe.js';

/** A scrape leaves out what a server has not told it in this time. */
const ANSWER_MS = 2000;

/** Counts once per batch, and asks the servers for the rest only when scraped. */
export class Metrics {
  readonly registry = new Registry();
  readonly #results = this.#counter('acklast_events_total', 'Messages settled, by result.', {
    result: ['applied', 'refused', 'duplicate', 'parked'],
  });
  readonly #faults = this.#counter('acklast_faults_total', 'Passing faults, by part.', {
    part: ['broker', 'database', 'batch', 'outbox'],
  });
  readonly #relayed = this.#counter('acklast_outcomes_relayed_total', 'Outcomes confirmed.', {});
  readonly #batchSize = new Histogram({
    name: 'acklast_batch_size',
    help: 'Messages settled by one transaction.',
    buckets: [1, 10, 100, 1000, 2500, 5000, 10_000, 20_000, 40_000],
    registers: [this.registry],
  });
  readonly #commitTime = new Histogram({
    name: 'acklast_commit_duration_seconds',
    help: 'Time from the start of a transaction to the end of its commit.',
    buckets: [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10],
    registers: [this.registry],
  });
  readonly #health: Health;
  readonly #status: Probe<InboxStatus | undefined>;
  #lag: number | undefined;
  #inbox: InboxStatus | undefined;

  constructor(database: Database, name: string, health: Health) {
    this.#health = health;
    this.#status = new Probe(async () =>
      (await inboxStatus(database)).find(({ inbox }) => inbox === name),
    );
    this.#gauge('acklast_ready', '1 while /readyz answers 200.', () => Number(!health.problem()));
    this.#gauge('acklast_blocked', '1 while an event has to wait.', () => Number(!!health.blocked));
    this.#gauge('acklast_standby', '1 while another worker is the active one.', () =>
      Number(health.standby),
    );
    this.#gauge('acklast_broker_lag', 'Messages unread or unacknowledged.', () => this.#lag);
    this.#gauge(
      'acklast_outbox_backlog',
      'Outcomes not yet sent.',
      () => this.#inbox?.outboxMessages,
    );
    this.#gauge(
      'acklast_outbox_age_seconds',
      'Age of the oldest unsent outcome.',
      () => this.#inbox?.outboxAgeSeconds,
    );
    this.#gauge(
      'acklast_parked_messages',
      'Messages waiting for an operator.',
      () => this.#inbox?.parked,
    );
    // The default samples the event loop 100 times a second, which keeps an idle worker awake.
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 100 });
  }

  observe(observation: Observation): void {
    if (observation.type === 'fault') this.#faults.inc({ part: observation.part });
    if (observation.type === 'relayed') this.#relayed.inc(observation.count);
    if (observation.type !== 'settled' || observation.batch.count === 0) return;
    const { count, applied, refused, duplicates, parked } = observation.batch;
    this.#results.inc({ result: 'applied' }, applied);
    this.#results.inc({ result: 'refused' }, refused);
    this.#results.inc({ result: 'duplicate' }, duplicates);
    this.#results.inc({ result: 'parked' }, parked.length);
    this.#batchSize.observe(count);
    this.#commitTime.observe(observation.durationMs / 1000);
  }

  async scrape(): Promise<{ readonly type: string; readonly body: string }> {
    [this.#lag, this.#inbox] = await Promise.all([fresh(this.#health.broker), fresh(this.#status)]);
    return { type: this.registry.contentType, body: await this.registry.metrics() };
  }

  /** Every series starts at 0, so that `increase()` sees its first step. */
  #counter(name: string, help: string, labels: Record<string, string[]>): Counter {
    const labelNames = Object.keys(labels);
    const counter = new Counter({ name, help, labelNames, registers: [this.registry] });
    for (const [label, values] of Object.entries(labels)) {
      for (const value of values) counter.inc({ [label]: value }, 0);
    }
    return counter;
  }

  #gauge(name: string, help: string, read: () => number | undefined): void {
    new Gauge({
      name,
      help,
      registers: [this.registry],
      collect(): void {
        const value = read();
        if (value === undefined) this.remove();
        else this.set(value);
      },
    });
  }
}

async function fresh<T>(probe: Probe<T> | undefined): Promise<T | undefined> {
  const answer = probe?.refresh().then(() => probe.value);
  return Promise.race([answer, sleep(ANSWER_MS, undefined, { ref: false })]);
}
