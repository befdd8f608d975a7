import { isIP, type Socket, connect as tcpConnect } from 'node:net';
import { connect as tlsConnect } from 'node:tls';
import { describeError, SettingsError } from '@acklast/core';
import { explain } from './errors.js';
import { type Address, type Broker, createBroker, errorFromCode } from './kafkajs.js';
import { describeCluster } from './requests.js';
import type { Target } from './settings.js';

/** Fetches and joins wait in the broker, so each kind has a connection of its own. */
type Lane = 'general' | 'fetch' | 'join';

/** A broker and the partitions that it leads. */
export interface Leader {
  readonly address: Address;
  readonly partitions: readonly number[];
}

export const EARLIEST = -2;
export const LATEST = -1;
const LEADER_NOT_AVAILABLE = 5;

export function partitionsOf(leaders: readonly Leader[]): number[] {
  return leaders.flatMap(({ partitions }) => partitions).sort((a, b) => a - b);
}

/** Every connection of one subscription or publisher. */
export class Cluster {
  readonly target: Target;
  readonly #brokers = new Map<string, Broker>();
  readonly #sockets = new Set<Socket>();
  #seed: Promise<Address> | undefined;
  #closed = false;

  constructor(target: Target) {
    this.target = target;
  }

  async broker(address: Address, lane: Lane = 'general'): Promise<Broker> {
    const { host, port } = address;
    const name = `${lane} ${host} ${port}`;
    let broker = this.#brokers.get(name);
    if (!broker) {
      broker = createBroker({ host, port }, this.target.sasl, (ready) =>
        this.#open(address, ready),
      );
      this.#brokers.set(name, broker);
    }
    // A broker closes connections that have been idle for ten minutes.
    if (!broker.isConnected()) await broker.connect();
    return broker;
  }

  /** The first of the URL's hosts to answer. */
  async seed(): Promise<Broker> {
    this.#seed ??= this.#findSeed();
    return this.broker(await this.#seed);
  }

  /** Lists every live broker, also one that leads nothing. */
  async leaders(topic = this.target.topic): Promise<Leader[]> {
    const { brokers, topicMetadata } = await (await this.seed()).metadata([topic]);
    const all = topicMetadata[0]?.partitionMetadata ?? [];
    const leaders = brokers.map((address) => ({
      address,
      partitions: all.filter((p) => p.leader === address.nodeId).map((p) => p.partitionId),
    }));
    if (all.length === 0 || partitionsOf(leaders).length < all.length) {
      throw errorFromCode(LEADER_NOT_AVAILABLE);
    }
    return leaders;
  }

  /** Each partition's `EARLIEST` or `LATEST` offset. */
  async offsets(
    leaders: readonly Leader[],
    timestamp: number,
    isolationLevel: number,
  ): Promise<Map<number, number>> {
    const offsets = new Map<number, number>();
    const ask = async ({ address, partitions }: Leader): Promise<void> => {
      if (partitions.length === 0) return;
      const wanted = partitions.map((partition) => ({ partition, timestamp }));
      const topics = [{ topic: this.target.topic, partitions: wanted }];
      const broker = await this.broker(address);
      const { responses } = await broker.listOffsets({ isolationLevel, topics });
      for (const { partition, offset } of responses[0]?.partitions ?? []) {
        offsets.set(partition, Number(offset));
      }
    };
    await Promise.all(leaders.map(ask));
    return offsets;
  }

  /** Rejects every request under way, and every later one. */
  close(): void {
    this.#closed = true;
    for (const socket of this.#sockets) socket.destroy(new Error('closed by the client'));
  }

  async #findSeed(): Promise<Address> {
    try {
      return await Promise.any(
        this.target.seeds.map(async (address) => {
          // A listener that wants a login shows it only by hanging up on a real request.
          await describeCluster(await this.broker(address));
          return address;
        }),
      );
    } catch (failure) {
      const { errors } = failure as AggregateError;
      const error =
        errors.find((each) => explain(each, this.target) instanceof SettingsError) ?? errors[0];
      if (!/Closed connection|before secure TLS|ECONNRESET/.test(error.message)) throw error;
      throw new Error(
        `${describeError(error)}; if this persists, check whether the listener expects TLS (kafkas://) or a login`,
      );
    }
  }

  #open({ host, port }: Address, ready: () => void): Socket {
    if (this.#closed) throw new Error('closed by the client');
    const secureContext = this.target.tls;
    const servername = isIP(host) ? undefined : host;
    const socket = secureContext
      ? tlsConnect({ host, port, servername, secureContext, rejectUnauthorized: true }, ready)
      : tcpConnect({ host, port }, ready);
    this.#sockets.add(socket);
    socket.once('close', () => this.#sockets.delete(socket));
    return socket.setNoDelay(true).setKeepAlive(true, 30_000);
  }
}
