import { amqpAdapter } from '@acklast/amqp';
import { TcpProxy, WorkerProcess } from '@acklast/conformance';
import { describeError, type OutgoingMessage, type Publisher } from '@acklast/core';
import { kafkaAdapter } from '@acklast/kafka';
import { natsAdapter } from '@acklast/nats';
import { type Server, uniqueName, waitFor } from '@acklast/servers';

export const BROKERS = {
  kafka: { title: 'Kafka', adapter: kafkaAdapter, module: import.meta.resolve('@acklast/kafka') },
  amqp: { title: 'RabbitMQ', adapter: amqpAdapter, module: import.meta.resolve('@acklast/amqp') },
  nats: { title: 'JetStream', adapter: natsAdapter, module: import.meta.resolve('@acklast/nats') },
};
export type BrokerKind = keyof typeof BROKERS;

/** Short, since a dead worker's messages wait this long, and a run has many dead workers. */
export const LEASE_MS = 1500;
const STATEMENT_TIMEOUT_MS = 5000;
const PATIENCE_MS = 300_000;

/** A place for one worker, with its own connections to break. */
export interface Seat {
  readonly applicationName: string;
  readonly toBroker: TcpProxy;
  readonly toDatabase: TcpProxy;
  worker: WorkerProcess;
}

/** One broker's part in a run: a new source, its producer and its workers. */
export class Lane {
  readonly server: Server;
  readonly seats: Seat[] = [];
  /** The dead ones too. */
  readonly workers: WorkerProcess[] = [];
  published = 0;
  readonly #kind: BrokerKind;
  readonly #name = uniqueName('compare');
  readonly #databaseUrl: string;
  readonly #publisher: Publisher;

  constructor(kind: BrokerKind, server: Server, databaseUrl: string) {
    this.#kind = kind;
    this.server = server;
    this.#databaseUrl = databaseUrl;
    this.#publisher = BROKERS[kind].adapter.publisher({ url: server.url, name: this.#name });
  }

  async open(workers: number): Promise<void> {
    await this.publish([]);
    while (this.seats.length < workers) {
      const connections = {
        applicationName: uniqueName('worker'),
        toBroker: await TcpProxy.inFrontOf(this.server.url),
        toDatabase: await TcpProxy.inFrontOf(this.#databaseUrl),
      };
      this.seats.push({ ...connections, worker: this.start(connections) });
    }
    await this.#until('the workers to subscribe', ({ subscriptions }) => subscriptions > 0);
  }

  start(seat: Omit<Seat, 'worker'>, { untilIdle } = { untilIdle: false }): WorkerProcess {
    const worker = new WorkerProcess({
      adapter: { module: BROKERS[this.#kind].module, name: `${this.#kind}Adapter` },
      databaseUrl: `${this.#databaseUrl}?application_name=${seat.applicationName}`,
      source: { url: this.server.url, name: this.#name, group: this.#name, leaseMs: LEASE_MS },
      detours: { ...seat.toBroker.detours, ...seat.toDatabase.detours },
      timeoutMs: STATEMENT_TIMEOUT_MS,
      untilIdle,
    });
    this.workers.push(worker);
    return worker;
  }

  /** Tries until the broker confirms. An empty call first finds out if the connection is dead. */
  async publish(messages: readonly OutgoingMessage[]): Promise<void> {
    for (const batch of [[], messages]) {
      let failure: unknown;
      const attempt = (): Promise<boolean> =>
        this.#publisher.publish(batch).then(
          () => true,
          (error) => {
            failure = error;
            return false;
          },
        );
      await waitFor(attempt, { timeoutMs: PATIENCE_MS }).catch(() => {
        throw new Error(`cannot publish: ${describeError(failure)}`);
      });
    }
    this.published += messages.length;
  }

  /** Throws if a worker has ended that no fault ended. */
  checkWorkers(): void {
    for (const { crash } of this.workers) if (crash) throw new Error(crash);
  }

  /** Leaves one worker to take every redelivery that is still due, since any could apply twice. */
  async drain(): Promise<void> {
    await this.#until('the workers to subscribe', ({ subscriptions }) => subscriptions > 0);
    for (const { worker } of this.seats) worker.signal('SIGTERM');
    await this.#until('the workers to stop', ({ ending }) => ending !== undefined);
    const last = this.seats[0] as Seat;
    last.worker = this.start(last, { untilIdle: true });
    await this.#until('the broker to be empty', ({ ending }) => ending !== undefined);
  }

  async close(): Promise<void> {
    await Promise.all([this.#publisher.close(), ...this.workers.map((worker) => worker.kill())]);
    for (const { toBroker, toDatabase } of this.seats) {
      toBroker.close();
      toDatabase.close();
    }
  }

  async #until(what: string, holds: (worker: WorkerProcess) => boolean): Promise<void> {
    const holdsForAll = (): boolean => {
      this.checkWorkers();
      return this.seats.every(({ worker }) => holds(worker));
    };
    await waitFor(holdsForAll, { what, timeoutMs: PATIENCE_MS });
  }
}
