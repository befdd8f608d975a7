/**
 * The only file that touches kafkajs, whose version is pinned because this reaches inside it.
 *
 * The adapter takes kafkajs's connection, SASL and request layer and leaves out its consumer and
 * producer. That consumer delivers aborted records when aborts overlap, stops fetching and
 * heartbeating while a batch is handled, and can crash silently. That producer takes time that
 * grows with the square of the number of messages.
 */
import { createRequire } from 'node:module';
import type { Socket } from 'node:net';

const require = createRequire(import.meta.url);
const KafkaBroker = require('kafkajs/src/broker');
const ConnectionPool = require('kafkajs/src/network/connectionPool');
const { createLogger, LEVELS } = require('kafkajs/src/loggers');

export const Decoder: new (bytes: Buffer) => Decoder = require('kafkajs/src/protocol/decoder');
export const Encoder: new (size?: number) => Encoder = require('kafkajs/src/protocol/encoder');
export const errorFromCode: (code: number) => Error =
  require('kafkajs/src/protocol/error').createErrorFromCode;
export const { MemberAssignment, MemberMetadata }: typeof import('kafkajs').AssignerProtocol =
  require('kafkajs/src/consumer/assignerProtocol');

interface Decoder {
  readInt8(): number;
  readInt16(): number;
  readInt32(): number;
  readInt64(): bigint;
  readString(): string;
  readBytes(length?: number): Buffer | null;
  readArray<T>(read: () => T): T[];
  readUVarInt(): number;
  readUVarIntString(): string | null;
  readUVarIntArray(read: () => unknown): unknown;
  readTaggedFields(): unknown;
}

interface Encoder {
  writeInt8(value: number): this;
  writeInt16(value: number): this;
  writeInt32(value: number): this;
  writeInt64(value: number): this;
  writeString(value: string | null): this;
  writeBytes(value: Buffer): this;
  writeBuffer(value: Buffer): this;
  writeUVarIntString(value: string): this;
}

export interface Address {
  readonly host: string;
  readonly port: number;
}

export interface Sasl {
  readonly mechanism: string;
  readonly username: string;
  readonly password: string;
}

interface Metadata {
  brokers: (Address & { nodeId: number })[];
  topicMetadata: { partitionMetadata: { partitionId: number; leader: number }[] }[];
}

interface OffsetsResponse {
  responses: { partitions: { partition: number; offset: string }[] }[];
}

export interface Joined {
  generationId: number;
  memberId: string;
  /** Empty for all but the group's leader. */
  members: { memberId: string; memberMetadata: Buffer }[];
}

/** A request that the adapter encodes and decodes itself. */
export interface RawRequest<T> {
  readonly api: 'Produce' | 'Fetch' | 'Metadata';
  readonly version: number;
  readonly body: Encoder;
  readonly timeoutMs?: number;
  decode(response: Decoder): T & { throttleMs?: number };
}

/** One connection to one broker. It answers in order, so a request that waits blocks the rest. */
export interface Broker {
  connect(): Promise<void>;
  isConnected(): boolean;
  supports(api: RawRequest<unknown>['api'], version: number): boolean;
  send<T>(request: RawRequest<T>): Promise<T>;
  metadata(topics: string[]): Promise<Metadata>;
  createTopics(request: object): Promise<unknown>;
  describeConfigs(request: object): Promise<{
    resources: { configEntries: { configName: string; configValue: string }[] }[];
  }>;
  listOffsets(request: object): Promise<OffsetsResponse>;
  findGroupCoordinator(request: object): Promise<{ coordinator: Address }>;
  joinGroup(request: object): Promise<Joined>;
  syncGroup(request: object): Promise<{ memberAssignment: Buffer }>;
  heartbeat(request: object): Promise<unknown>;
  leaveGroup(request: object): Promise<unknown>;
  offsetFetch(request: object): Promise<OffsetsResponse>;
  offsetCommit(request: object): Promise<unknown>;
}

const API_KEYS = { Produce: 0, Fetch: 1, Metadata: 3 };
const TIMEOUT_MS = 10_000;
const logger = createLogger({ level: LEVELS.NOTHING, logCreator: () => () => undefined });

export function createBroker(
  address: Address,
  sasl: Sasl | undefined,
  openSocket: (onConnect: () => void) => Socket,
): Broker {
  const connectionPool = new ConnectionPool({
    ...address,
    sasl: sasl && { ...sasl },
    logger,
    clientId: 'acklast',
    connectionTimeout: TIMEOUT_MS,
    requestTimeout: TIMEOUT_MS,
    socketFactory: ({ onConnect }: { onConnect: () => void }) => openSocket(onConnect),
  });
  // The pool would open a second socket for fetches, outside the lock that guards connecting.
  const [connection] = connectionPool.pool;
  connectionPool.getConnectionByRequest = () => connection;

  // Once it has had a response, the queue would re-arm a 1 ms timer for ever.
  const queue = connection.requestQueue;
  const schedule = queue.scheduleCheckPendingRequests.bind(queue);
  queue.scheduleCheckPendingRequests = () => queue.pending.length > 0 && schedule();

  const broker = new KafkaBroker({ connectionPool, logger, allowAutoTopicCreation: false });
  broker.supports = (api: keyof typeof API_KEYS, version: number) =>
    broker.versions[API_KEYS[api]].maxVersion >= version;
  broker.send = <T>({ api, version, body, timeoutMs, decode }: RawRequest<T>): Promise<T> =>
    connection.send({
      request: { apiKey: API_KEYS[api], apiName: api, apiVersion: version, encode: () => body },
      requestTimeout: timeoutMs,
      response: {
        decode(bytes: Buffer) {
          const result = decode(new Decoder(bytes));
          return { result, clientSideThrottleTime: result.throttleMs };
        },
        parse: ({ result }: { result: T }) => result,
      },
    });
  return broker;
}

/** Kafka's name for an error, such as `REBALANCE_IN_PROGRESS`, or '' if it did not come from Kafka. */
export function errorType(error: unknown): string {
  const { type, errors } = error as { type?: string; errors?: { type?: string }[] };
  return type ?? errors?.[0]?.type ?? '';
}

/** kafkajs also reports a connection lost during the login as a failed login. */
export function isRefusedLogin(error: Error): boolean {
  return (
    error.name === 'KafkaJSSASLAuthenticationError' &&
    !/Closed connection|Connection error|Not connected|timed out/.test(error.message)
  );
}
