import { type Cluster, partitionsOf } from './cluster.js';
import { whenReady } from './errors.js';
import {
  type Address,
  type Broker,
  errorType,
  type Joined,
  MemberAssignment,
  MemberMetadata,
} from './kafkajs.js';

/** The names that Java and kafkajs offer by default. Under either, the leader alone assigns. */
const PROTOCOLS = ['range', 'RoundRobinAssigner'];
const REBALANCE_TIMEOUT_MS = 60_000;
const OUTSIDER = { groupGenerationId: -1, memberId: '' };

/** `rebalancing` still holds its partitions; `evicted` may have lost them to another member. */
export type Standing = 'member' | 'rebalancing' | 'evicted';

/** Membership of a consumer group, and the group's offsets in the topic. */
export class Group {
  readonly #cluster: Cluster;
  readonly #groupId: string;
  readonly #leaseMs: number;
  #coordinator: Address | undefined;
  #member = OUTSIDER;

  constructor(cluster: Cluster, groupId: string, leaseMs: number) {
    this.#cluster = cluster;
    this.#groupId = groupId;
    this.#leaseMs = leaseMs;
  }

  /** Finds the coordinator, and waits until it has loaded the group. */
  async connect(): Promise<void> {
    await whenReady(async () => {
      const seed = await this.#cluster.seed();
      const found = await seed.findGroupCoordinator({ groupId: this.#groupId, coordinatorType: 0 });
      this.#coordinator = found.coordinator;
      await this.committed([0]);
    });
  }

  /**
   * Returns this member's partitions. `onJoined` gets those that no other member can have owned
   * since the last join, and runs before anything can be committed in the new generation.
   */
  async join(partitionCount: number, onJoined: (kept: number[]) => void): Promise<number[]> {
    const { topic } = this.#cluster.target;
    // A follower's rejoin starts a rebalance only if its metadata differs, hence the count.
    const userData = Buffer.from(String(partitionCount));
    const metadata = MemberMetadata.encode({ version: 0, topics: [topic], userData });
    const groupId = this.#groupId;
    const before = this.#member;
    let { memberId } = before;
    for (;;) {
      const broker = await this.#broker('join');
      try {
        const joined = await broker.joinGroup({
          groupId,
          memberId,
          sessionTimeout: this.#leaseMs,
          rebalanceTimeout: REBALANCE_TIMEOUT_MS,
          groupProtocols: PROTOCOLS.map((name) => ({ name, metadata })),
        });
        const { generationId } = joined;
        memberId = joined.memberId;
        const groupAssignment = await this.#assign(joined.members);
        const synced = await broker.syncGroup({ groupId, generationId, memberId, groupAssignment });
        this.#member = { groupGenerationId: generationId, memberId };
        const partitions =
          MemberAssignment.decode(synced.memberAssignment)?.assignment[topic] ?? [];
        const unbroken =
          memberId === before.memberId && generationId <= before.groupGenerationId + 1;
        onJoined(unbroken ? partitions : []);
        return partitions;
      } catch (error) {
        standingAfter(error);
        if (errorType(error) === 'UNKNOWN_MEMBER_ID') memberId = '';
      }
    }
  }

  async heartbeat(): Promise<Standing> {
    const request = { groupId: this.#groupId, ...this.#member };
    return (await this.#broker()).heartbeat(request).then(() => 'member', standingAfter);
  }

  /** Takes each partition's next offset to read. Only the answer `member` means they were stored. */
  async commit(offsets: ReadonlyMap<number, number>): Promise<Standing> {
    const partitions = [...offsets].map(([partition, offset]) => ({ partition, offset }));
    // The generation is read before any wait, so offsets never travel under a later one.
    const request = {
      groupId: this.#groupId,
      ...this.#member,
      topics: [{ topic: this.#cluster.target.topic, partitions }],
    };
    return (await this.#broker()).offsetCommit(request).then(() => 'member', standingAfter);
  }

  /** Leaves out partitions that have no offset. */
  async committed(partitions: readonly number[]): Promise<Map<number, number>> {
    const wanted = partitions.map((partition) => ({ partition }));
    const topics = [{ topic: this.#cluster.target.topic, partitions: wanted }];
    const broker = await this.#broker();
    const { responses } = await broker.offsetFetch({ groupId: this.#groupId, topics });
    const found = (responses[0]?.partitions ?? []).filter(({ offset }) => Number(offset) >= 0);
    return new Map(found.map(({ partition, offset }) => [partition, Number(offset)]));
  }

  async leave(): Promise<void> {
    const { memberId } = this.#member;
    if (memberId) await (await this.#broker()).leaveGroup({ groupId: this.#groupId, memberId });
  }

  #broker(lane?: 'join'): Promise<Broker> {
    if (!this.#coordinator) throw new Error('the group is not connected');
    return this.#cluster.broker(this.#coordinator, lane);
  }

  /** Deals each topic's partitions to the members that read it; not all need read the same. */
  async #assign(members: Joined['members']): Promise<object[]> {
    const shares = members
      .map(({ memberId, memberMetadata }) => ({
        memberId,
        topics: MemberMetadata.decode(memberMetadata)?.topics ?? [],
        assignment: new Map<string, number[]>(),
      }))
      .sort((a, b) => (a.memberId < b.memberId ? -1 : 1));
    for (const topic of new Set(shares.flatMap(({ topics }) => topics))) {
      const leaders = await this.#cluster.leaders(topic).catch((error) => {
        // Another member's missing topic must not stop this one.
        if (errorType(error) === 'UNKNOWN_TOPIC_OR_PARTITION') return [];
        throw error;
      });
      const partitions = partitionsOf(leaders);
      const readers = shares.filter(({ topics }) => topics.includes(topic));
      for (const [turn, { assignment }] of readers.entries()) {
        const dealt = partitions.filter((partition) => partition % readers.length === turn);
        assignment.set(topic, dealt);
      }
    }
    return shares.map(({ memberId, assignment }) => ({
      memberId,
      memberAssignment: MemberAssignment.encode({
        version: 0,
        assignment: Object.fromEntries(assignment),
        userData: Buffer.alloc(0),
      }),
    }));
  }
}

/** Rethrows any error that joining again does not mend. */
function standingAfter(error: unknown): Standing {
  const type = errorType(error);
  if (type === 'REBALANCE_IN_PROGRESS') return 'rebalancing';
  if (type === 'UNKNOWN_MEMBER_ID' || type === 'ILLEGAL_GENERATION') return 'evicted';
  throw error;
}
