import { SettingsError } from '@acklast/core';
import { type Address, check, errorFromCode, errorType } from '../protocol/kafkajs.js';
import { nameOf } from '../protocol/link.js';
import { DESCRIBE_CONFIGS, NO_TOPIC_ID } from '../protocol/topic-apis.js';
import type { Cluster, TopicMetadata } from './cluster.js';

const TOPIC_RESOURCE = 2;
const LEADER_NOT_AVAILABLE = 5;

/** Who leads a partition. The epoch grows with every election. */
interface Leadership {
  readonly leader: Address | undefined;
  readonly epoch: number;
}

export interface Led<T> {
  readonly leader: Address;
  readonly items: T[];
}

export function noLeader(): Error {
  return errorFromCode(LEADER_NOT_AVAILABLE);
}

/** The newest that any broker has said of the target's topic. */
export class Topic {
  readonly cluster: Cluster;
  readonly name: string;
  clusterId = '';
  /** Tells the topic from an earlier one of the same name. */
  id = '';
  #leaders: Leadership[] = [];
  #refreshing: Promise<void> | undefined;

  constructor(cluster: Cluster) {
    this.cluster = cluster;
    this.name = cluster.target.topic;
  }

  get partitionCount(): number {
    return this.#leaders.length;
  }

  get partitions(): number[] {
    return [...this.#leaders.keys()];
  }

  leaderOf(partition: number): Address | undefined {
    return this.#leaders[partition]?.leader;
  }

  epochOf(partition: number): number {
    return this.#leaders[partition]?.epoch ?? -1;
  }

  /** Groups by the name of the leader, and leaves out what has none. */
  byLeader<T extends { readonly partition: number }>(all: Iterable<T>): Map<string, Led<T>> {
    const groups = new Map<string, Led<T>>();
    for (const item of all) {
      const leader = this.leaderOf(item.partition);
      if (!leader) continue;
      const group = groups.get(nameOf(leader)) ?? { leader, items: [] };
      group.items.push(item);
      groups.set(nameOf(leader), group);
    }
    return groups;
  }

  /** Rejects if no broker answers, or none knows the topic. */
  refresh(): Promise<void> {
    this.#refreshing ??= this.cluster
      .describe(this.name)
      .then((metadata) => this.#merge(metadata))
      .finally(() => {
        this.#refreshing = undefined;
      });
    return this.#refreshing;
  }

  /** Undefined if this user may not read the topic's settings. */
  setting(name: string): Promise<string | undefined> {
    const resources = [{ type: TOPIC_RESOURCE, name: this.name, settings: [name] }];
    const request = { resources, synonyms: false, documentation: false };
    return this.cluster.any(async (link) => {
      const [resource] = (await link.send(DESCRIBE_CONFIGS, request)).resources;
      const error = resource?.error ?? 0;
      if (error && errorType(errorFromCode(error)) === 'TOPIC_AUTHORIZATION_FAILED') return;
      check(error);
      return resource?.settings.find((setting) => setting.name === name)?.value;
    });
  }

  #merge({ id, clusterId, brokers, partitions }: TopicMetadata): void {
    if (id === NO_TOPIC_ID) {
      throw new SettingsError(
        `${this.cluster.target.description}: the cluster gives topics no ID; raise inter.broker.protocol.version to 3.1 or later`,
      );
    }
    if (id !== this.id) this.#leaders = [];
    this.id = id;
    this.clusterId = clusterId;
    for (const { partition, leader, leaderEpoch: epoch } of partitions) {
      if (epoch < this.epochOf(partition)) continue;
      this.#leaders[partition] = { leader: brokers.find((each) => each.id === leader), epoch };
    }
  }
}
