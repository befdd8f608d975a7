/** The requests about consumer groups. Kafka 3.1 to 4 all take these versions. */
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
} from './wire.js';

const member = { group: text, generation: int32, memberId: text, instance: unset };
const outcome = { throttleMs: int32, error: int16 };
const committed = { partition: int32, offset: int64, epoch: int32, metadata: text };

export const FIND_COORDINATOR = {
  name: 'FindCoordinator',
  key: 10,
  version: 3,
  request: struct({ group: text, keyType: int8 }),
  response: struct({ ...outcome, message: text, id: int32, host: text, port: int32 }),
};

export const JOIN_GROUP = {
  name: 'JoinGroup',
  key: 11,
  version: 6,
  request: struct({
    group: text,
    sessionMs: int32,
    rebalanceMs: int32,
    memberId: text,
    instance: unset,
    protocolType: text,
    protocols: list(struct({ name: text, metadata: bytes })),
  }),
  response: struct({
    ...outcome,
    generation: int32,
    protocol: text,
    leader: text,
    memberId: text,
    members: list(struct({ memberId: text, instance: text, metadata: bytes })),
  }),
};

export const SYNC_GROUP = {
  name: 'SyncGroup',
  key: 14,
  version: 4,
  request: struct({ ...member, assignments: list(struct({ memberId: text, assignment: bytes })) }),
  response: struct({ ...outcome, assignment: bytes }),
};

export const HEARTBEAT = {
  name: 'Heartbeat',
  key: 12,
  version: 4,
  request: struct(member),
  response: struct(outcome),
};

export const LEAVE_GROUP = {
  name: 'LeaveGroup',
  key: 13,
  version: 4,
  request: struct({ group: text, members: list(struct({ memberId: text, instance: unset })) }),
  response: struct({
    ...outcome,
    members: list(struct({ memberId: text, instance: text, error: int16 })),
  }),
};

export const DESCRIBE_GROUPS = {
  name: 'DescribeGroups',
  key: 15,
  version: 5,
  request: struct({ groups: list(text), rights: flag }),
  response: struct({
    throttleMs: int32,
    groups: list(
      struct({
        error: int16,
        group: text,
        state: text,
        protocolType: text,
        protocol: text,
        members: list(
          struct({
            memberId: text,
            instance: text,
            clientId: text,
            host: text,
            metadata: bytes,
            assignment: bytes,
          }),
        ),
        rights: int32,
      }),
    ),
  }),
};

export const OFFSET_COMMIT = {
  name: 'OffsetCommit',
  key: 8,
  version: 8,
  request: struct({ ...member, topics: byTopic(struct(committed)) }),
  response: struct({
    throttleMs: int32,
    topics: byTopic(struct({ partition: int32, error: int16 })),
  }),
};

export const OFFSET_FETCH = {
  name: 'OffsetFetch',
  key: 9,
  version: 7,
  request: struct({ group: text, topics: byTopic(int32), requireStable: flag }),
  response: struct({
    throttleMs: int32,
    topics: byTopic(struct({ ...committed, error: int16 })),
    error: int16,
  }),
};
