import type { Observation, Source } from '@acklast/core';
import { type Database, getDestination } from '@acklast/inbox/runtime';
import { safeMessage } from '../redact.js';
import { forward } from './forward.js';
import { describeBlocked } from './log.js';
import { Probe } from './probe.js';

/** Long enough for a slow commit or a failover between hosts, and well within the promised 15 s. */
const PATIENCE_MS = 8000;
const PROBE_MS = 2000;

/** Knows whether the worker could settle a message now, and if not, why. */
export class Health {
  /** The backlog of the open subscription, if there is one. */
  broker: Probe<number> | undefined;
  /** Says which event the worker is waiting on, if any. */
  blocked: string | undefined;
  /** Whether the worker waits for the active one to stop. It is ready all the same. */
  standby = false;
  readonly #database: Probe<unknown>;
  readonly #stop: AbortSignal;
  readonly #timer: NodeJS.Timeout;
  #notConsuming = 'starting';
  #started = false;
  #needsSource = true;
  /** When the first try at the batch in hand began. */
  #settlingSince: number | undefined;
  #lastFault: string | undefined;

  constructor(database: Database, inbox: string, stop: AbortSignal) {
    this.#database = new Probe(() => getDestination(database, inbox));
    this.#stop = stop;
    // An idle worker would not otherwise notice a server that has gone silent.
    this.#timer = setInterval(() => {
      if (this.#started) void this.#database.refresh();
      void this.broker?.refresh();
    }, PROBE_MS).unref();
  }

  /** Undefined when the worker is ready. */
  problem(): string | undefined {
    if (this.#stop.aborted) return 'stopping';
    if (!this.broker && this.#needsSource) return this.#notConsuming;
    const database = this.#database.trouble(PATIENCE_MS);
    if (database) return `database: ${database}`;
    const broker = this.broker?.trouble(PATIENCE_MS);
    return this.#stuck() ?? this.blocked ?? (broker && `broker: ${broker}`);
  }

  /** For a process with no source, once its schema is ready. */
  open(): void {
    this.#needsSource = false;
    this.#begin();
  }

  watch(source: Source): Source {
    return {
      description: source.description,
      open: async (context) => {
        this.#begin();
        const subscription = await source.open(context);
        this.broker = new Probe(() => subscription.backlog());
        return {
          ...forward(subscription),
          close: () => {
            this.#forgetSubscription();
            return subscription.close();
          },
        };
      },
    };
  }

  observe(observation: Observation): void {
    if (observation.type === 'settling') {
      this.#settlingSince ??= performance.now();
    } else if (observation.type === 'role') {
      this.standby = observation.role === 'standby';
    } else if (observation.type === 'settled') {
      const { count, blocked } = observation.batch;
      this.blocked = blocked && describeBlocked(blocked);
      this.#settlingSince = undefined;
      this.#lastFault = undefined;
      this.#database.heard();
      // Under load the broker's answer to a probe may queue behind its deliveries.
      if (count > 0) this.broker?.heard();
    } else if (observation.type === 'fault' && observation.part !== 'outbox') {
      const error = safeMessage(observation.error);
      if (this.#settlingSince !== undefined) this.#lastFault = error;
      if (!this.broker) {
        this.#notConsuming = `${observation.part}: ${error}`;
      }
    }
  }

  close(): void {
    clearInterval(this.#timer);
  }

  #begin(): void {
    if (this.#started) return;
    this.#started = true;
    this.#database.heard();
    this.#notConsuming = 'broker: connecting';
  }

  #forgetSubscription(): void {
    this.broker = undefined;
    this.blocked = undefined;
    this.standby = false;
    this.#settlingSince = undefined;
    this.#lastFault = undefined;
    this.#notConsuming = 'broker: the subscription was lost';
  }

  #stuck(): string | undefined {
    if (this.#settlingSince === undefined) return undefined;
    const waitedMs = performance.now() - this.#settlingSince;
    if (waitedMs < PATIENCE_MS) return undefined;
    const cause = this.#lastFault ?? 'it may be waiting for a lock';
    return `database: no transaction has committed for ${Math.round(waitedMs / 1000)} s: ${cause}`;
  }
}
