/** The requests about topics and their logs. Kafka 3.1 to 4 all take these versions. */
import {
  byTopic,
  bytes,
  flag,
  int8,
  int16,
  int32,
  int64,
  list,
  struct,
  text,
  unset,
  uuid,
} from './wire.js';

/** The replica ID of a client that is no broker. */
export const CONSUMER = -1;
export const NO_TOPIC_ID = '0'.repeat(32);
export const READ_UNCOMMITTED = 0;
export const READ_COMMITTED = 1;

export const METADATA = {
  name: 'Metadata',
  key: 3,
  version: 10,
  request: struct({
    topics: list(struct({ id: uuid, name: text })),
    create: flag,
    clusterRights: flag,
    topicRights: flag,
  }),
  response: struct({
    throttleMs: int32,
    brokers: list(struct({ id: int32, host: text, port: int32, rack: text })),
    clusterId: text,
    controller: int32,
    topics: list(
      struct({
        error: int16,
        name: text,
        id: uuid,
        internal: flag,
        partitions: list(
          struct({
            error: int16,
            partition: int32,
            leader: int32,
            leaderEpoch: int32,
            replicas: list(int32),
            inSync: list(int32),
            offline: list(int32),
          }),
        ),
        rights: int32,
      }),
    ),
    rights: int32,
  }),
};

/** The first version that names a topic by its ID, and so cannot read a later one of that name. */
export const FETCH = {
  name: 'Fetch',
  key: 1,
  version: 13,
  request: struct({
    replica: int32,
    maxWaitMs: int32,
    minBytes: int32,
    maxBytes: int32,
    isolation: int8,
    session: int32,
    sessionEpoch: int32,
    topics: byTopic(
      struct({
        partition: int32,
        leaderEpoch: int32,
        offset: int64,
        epoch: int32,
        logStart: int64,
        maxBytes: int32,
      }),
      uuid,
    ),
    forgotten: byTopic(int32, uuid),
    rack: text,
  }),
  response: struct({
    throttleMs: int32,
    error: int16,
    session: int32,
    topics: byTopic(
      struct(
        {
          partition: int32,
          error: int16,
          highWatermark: int64,
          lastStable: int64,
          logStart: int64,
          aborted: list(struct({ producerId: int64, firstOffset: int64 })),
          preferredReplica: int32,
          batches: bytes,
        },
        { diverged: struct({ epoch: int32, offset: int64 }) },
      ),
      uuid,
    ),
  }),
};

export const PRODUCE = {
  name: 'Produce',
  key: 0,
  version: 9,
  request: struct({
    transaction: unset,
    acks: int16,
    timeoutMs: int32,
    topics: byTopic(struct({ partition: int32, bytes })),
  }),
  response: struct({
    topics: byTopic(
      struct({
        partition: int32,
        error: int16,
        offset: int64,
        appendTime: int64,
        logStart: int64,
        refused: list(struct({ index: int32, message: text })),
        message: text,
      }),
    ),
    throttleMs: int32,
  }),
};

export const LIST_OFFSETS = {
  name: 'ListOffsets',
  key: 2,
  version: 6,
  request: struct({
    replica: int32,
    isolation: int8,
    topics: byTopic(struct({ partition: int32, leaderEpoch: int32, timestamp: int64 })),
  }),
  response: struct({
    throttleMs: int32,
    topics: byTopic(
      struct({ partition: int32, error: int16, timestamp: int64, offset: int64, epoch: int32 }),
    ),
  }),
};

export const EPOCH_END = {
  name: 'OffsetForLeaderEpoch',
  key: 23,
  version: 4,
  request: struct({
    replica: int32,
    topics: byTopic(struct({ partition: int32, leaderEpoch: int32, epoch: int32 })),
  }),
  response: struct({
    throttleMs: int32,
    topics: byTopic(struct({ error: int16, partition: int32, epoch: int32, offset: int64 })),
  }),
};

const setting = { name: text, value: text, readOnly: flag, source: int8, sensitive: flag };

export const CREATE_TOPICS = {
  name: 'CreateTopics',
  key: 19,
  version: 5,
  request: struct({
    topics: list(
      struct({
        name: text,
        partitions: int32,
        replicas: int16,
        placements: list(struct({ partition: int32, brokers: list(int32) })),
        settings: list(struct({ name: text, value: text })),
      }),
    ),
    timeoutMs: int32,
    validateOnly: flag,
  }),
  response: struct({
    throttleMs: int32,
    topics: list(
      struct({
        name: text,
        error: int16,
        message: text,
        partitions: int32,
        replicas: int16,
        settings: list(struct(setting)),
      }),
    ),
  }),
};

export const DESCRIBE_CONFIGS = {
  name: 'DescribeConfigs',
  key: 32,
  version: 4,
  request: struct({
    resources: list(struct({ type: int8, name: text, settings: list(text) })),
    synonyms: flag,
    documentation: flag,
  }),
  response: struct({
    throttleMs: int32,
    resources: list(
      struct({
        error: int16,
        message: text,
        type: int8,
        name: text,
        settings: list(
          struct({
            ...setting,
            synonyms: list(struct({ name: text, value: text, source: int8 })),
            type: int8,
            documentation: text,
          }),
        ),
      }),
    ),
  }),
};
