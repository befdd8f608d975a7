import { setTimeout as sleep } from 'node:timers/promises';
import { type BrokerSettings, type Observer, type Publisher, SettingsError } from '@acklast/core';
import {
  type Database,
  type Destination,
  ensureDestination,
  getDestination,
} from '@acklast/postgres';
import type { Broker } from './settings/broker.js';
import {
  describeDestination,
  destinationOf,
  feedsSource,
  publisherSettings,
  sameBroker,
  sameDestination,
} from './settings/destination.js';

/** How long the start waits to hear whether the destination turns this worker's settings down. */
const TRIAL_MS = 3000;

export interface OutcomesOptions {
  /** The destination that this worker was told of, on the first of `brokers`. */
  readonly name: string | undefined;
  /** The brokers that this worker has a login for. */
  readonly brokers: readonly [Broker, ...Broker[]];
  readonly source: BrokerSettings;
  readonly observe: Observer;
}

/** Keeps this worker's publisher pointed at the destination that the ledger remembers. */
export class Outcomes {
  readonly #options: OutcomesOptions;
  readonly #wanted: Destination | undefined;
  #current: { readonly key: string; readonly publisher: Publisher | undefined } | undefined;

  constructor(options: OutcomesOptions) {
    const { name, brokers } = options;
    this.#options = options;
    this.#wanted = name === undefined ? undefined : destinationOf(brokers[0].settings.url, name);
    // Making a publisher does no I/O, but checks its settings before anything is waited for.
    if (this.#wanted) this.#makePublisher(this.#wanted);
  }

  /** Turns outcomes on if this worker names a destination. Safe to repeat after a database fault. */
  async start(database: Database): Promise<Destination | null> {
    const wanted = this.#wanted;
    let destination = await getDestination(database);
    if (wanted) {
      if (destination) refuseAnother(destination, wanted);
      await this.#tryOut(wanted);
      destination = await ensureDestination(database, wanted);
      refuseAnother(destination, wanted);
    }
    if (destination) {
      this.#refuseLoop(destination);
      this.publisherFor(destination);
    }
    return destination;
  }

  /** Undefined, after one warning, for a destination that this worker cannot relay to. */
  publisherFor(destination: Destination): Publisher | undefined {
    const key = describeDestination(destination);
    if (this.#current?.key === key) return this.#current.publisher;
    void this.close();
    let publisher: Publisher | undefined;
    try {
      publisher = this.#makePublisher(destination);
    } catch (error) {
      if (!(error instanceof SettingsError)) throw error;
      const message = `this worker cannot relay outcomes to ${key}, so they wait for one that can`;
      this.#options.observe({ type: 'warning', message, details: { reason: error.message } });
    }
    this.#current = { key, publisher };
    return publisher;
  }

  async close(): Promise<void> {
    await this.#current?.publisher?.close();
  }

  #makePublisher(destination: Destination): Publisher {
    this.#refuseLoop(destination);
    const broker = this.#options.brokers.find(({ settings }) =>
      sameBroker(settings.url, destination.broker),
    );
    if (!broker) throw new SettingsError('that is another broker; give it as --outcomes-broker');
    return broker.adapter.publisher(publisherSettings(broker.settings, destination));
  }

  #refuseLoop(destination: Destination): void {
    if (!feedsSource(destination, this.#options.source)) return;
    throw new SettingsError(
      `outcomes cannot go to ${describeDestination(destination)}, which is this worker's own ` +
        'source; give one of the two another name',
    );
  }

  /** A wrong password stops the start before the ledger remembers anything. An outage does not. */
  async #tryOut(destination: Destination): Promise<void> {
    const publisher = this.#makePublisher(destination);
    const connected = publisher.publish([]).finally(() => void publisher.close());
    try {
      await Promise.race([connected, sleep(TRIAL_MS, undefined, { ref: false })]);
    } catch (error) {
      if (error instanceof SettingsError) throw error;
      this.#options.observe({ type: 'fault', part: 'outbox', error });
    }
  }
}

function refuseAnother(remembered: Destination, wanted: Destination): void {
  if (sameDestination(remembered, wanted)) return;
  throw new SettingsError(
    `this ledger sends outcomes to ${describeDestination(remembered)}, not to ` +
      `${describeDestination(wanted)}; leave out --outcomes, or move them with ` +
      '`acklast outcomes set NAME --broker URL`',
  );
}
