import { type Address, type Broker, Encoder, errorFromCode } from './kafkajs.js';

export const READ_UNCOMMITTED = 0;
export const READ_COMMITTED = 1;

/** The broker answers as soon as there is a record; this only bounds an empty wait. */
const FETCH_WAIT_MS = 500;
const PARTITION_FETCH_BYTES = 1024 * 1024;
const PRODUCE_TIMEOUT_MS = 15_000;
const OFFSET_OUT_OF_RANGE = 1;
const ALL_REPLICAS = -1;

export interface AbortedTransaction {
  readonly producerId: number;
  readonly firstOffset: number;
}

export interface FetchedPartition {
  readonly partition: number;
  readonly outOfRange: boolean;
  readonly aborted: readonly AbortedTransaction[];
  /** Record batches as the broker stores them. The last may be cut short. */
  readonly batches: Buffer;
}

/** Fetch version 10, the first that may carry zstd. Earlier partitions get the bytes first. */
export async function fetchPartitions(
  broker: Broker,
  topic: string,
  from: readonly { readonly partition: number; readonly position: number }[],
  maxBytes: number,
): Promise<FetchedPartition[]> {
  const body = new Encoder().writeInt32(-1).writeInt32(FETCH_WAIT_MS).writeInt32(1);
  body.writeInt32(maxBytes).writeInt8(READ_COMMITTED);
  body.writeInt32(0).writeInt32(-1); // No fetch session.
  body.writeInt32(1).writeString(topic).writeInt32(from.length);
  for (const { partition, position } of from) {
    body.writeInt32(partition).writeInt32(-1).writeInt64(position);
    body.writeInt64(-1).writeInt32(PARTITION_FETCH_BYTES);
  }
  body.writeInt32(0); // No forgotten topics.

  const { topics } = await broker.send({
    api: 'Fetch',
    version: 10,
    body,
    decode(response) {
      const readPartition = (): FetchedPartition => {
        const partition = response.readInt32();
        const code = response.readInt16();
        const outOfRange = code === OFFSET_OUT_OF_RANGE;
        if (!outOfRange) check(code);
        response.readBytes(24); // High watermark, last stable offset, log start.
        const aborted = response.readArray(() => ({
          producerId: Number(response.readInt64()),
          firstOffset: Number(response.readInt64()),
        }));
        return { partition, outOfRange, aborted, batches: response.readBytes() ?? Buffer.alloc(0) };
      };
      const throttleMs = response.readInt32();
      check(response.readInt16());
      response.readInt32(); // Session ID.
      const topics = response.readArray(() => {
        response.readString();
        return response.readArray(readPartition);
      });
      return { throttleMs, topics };
    },
  });
  return topics.flat();
}

/** Produce version 7, which takes one batch per partition. Resolves once all replicas have them. */
export async function produceBatches(
  broker: Broker,
  topic: string,
  batches: readonly { readonly partition: number; readonly bytes: Buffer }[],
): Promise<void> {
  const body = new Encoder(batches.reduce((size, { bytes }) => size + 8 + bytes.length, 512));
  body.writeString(null).writeInt16(ALL_REPLICAS).writeInt32(PRODUCE_TIMEOUT_MS);
  body.writeInt32(1).writeString(topic).writeInt32(batches.length);
  for (const { partition, bytes } of batches) body.writeInt32(partition).writeBytes(bytes);

  await broker.send({
    api: 'Produce',
    version: 7,
    body,
    timeoutMs: PRODUCE_TIMEOUT_MS + 2000,
    decode(response) {
      response.readArray(() => {
        response.readString();
        response.readArray(() => {
          response.readInt32();
          check(response.readInt16());
          response.readBytes(24); // Base offset, append time, log start.
        });
      });
      return { throttleMs: response.readInt32() };
    },
  });
}

/** Asks about no topic. kafkajs would ask about all, and fail if any one had no leader. */
export async function describeCluster(
  broker: Broker,
): Promise<{ brokerCount: number; controller: Address | undefined }> {
  return broker.send({
    api: 'Metadata',
    version: 4,
    body: new Encoder().writeInt32(0).writeInt8(0),
    decode(response) {
      response.readInt32(); // Throttle time.
      const brokers = response.readArray(() => ({
        nodeId: response.readInt32(),
        host: response.readString(),
        port: response.readInt32(),
        rack: response.readString(),
      }));
      response.readString(); // Cluster.
      const controllerId = response.readInt32();
      const controller = brokers.find(({ nodeId }) => nodeId === controllerId);
      return { brokerCount: brokers.length, controller };
    },
  });
}

/** Tells a topic from an earlier one of the same name. Empty before Kafka 2.8, which has no IDs. */
export async function fetchTopicId(broker: Broker, topic: string): Promise<string> {
  if (!broker.supports('Metadata', 10)) return '';
  // From this version on, headers and structures end in a count of tagged fields.
  const body = new Encoder().writeInt8(0);
  body.writeInt8(2).writeBuffer(Buffer.alloc(16)).writeUVarIntString(topic).writeInt8(0);
  body.writeBuffer(Buffer.alloc(4)); // Create nothing, list no rights, no tags.

  const { id } = await broker.send({
    api: 'Metadata',
    version: 10,
    body,
    decode(response) {
      response.readTaggedFields();
      const throttleMs = response.readInt32();
      response.readUVarIntArray(() => [
        response.readInt32(), // Each broker's ID, host, port and rack.
        response.readUVarIntString(),
        response.readInt32(),
        response.readUVarIntString(),
        response.readTaggedFields(),
      ]);
      response.readUVarIntString(); // Cluster.
      response.readInt32(); // Controller.
      response.readUVarInt(); // Topic count.
      check(response.readInt16());
      response.readUVarIntString();
      return { throttleMs, id: response.readBytes(16)?.toString('hex') ?? '' };
    },
  });
  return id;
}

function check(errorCode: number): void {
  if (errorCode !== 0) throw errorFromCode(errorCode);
}
