import { type BrokerSettings, SettingsError } from '@acklast/core';
import {
  type ClusterInfo,
  DiscardPolicy,
  type JetStreamManager,
  RetentionPolicy,
  StorageType,
  type StreamConfig,
  type StreamInfo,
} from '@nats-io/jetstream';
import { hasCode, MissingError } from './errors.js';
import { covers, streamName } from './names.js';

const NOT_A_CLUSTER = 10074;
const NO_PEERS = 10005;

/** The stream that covers the subject, created if need be and allowed. Never changes one. */
export async function ensureStream(
  manager: JetStreamManager,
  { name: subject, create = true, trustSource }: BrokerSettings,
): Promise<StreamInfo> {
  const [name] = await manager.streams.names(subject).next();
  if (name === undefined) {
    if (create) return createStream(manager, subject);
    throw new MissingError(`no stream covers the subject ${subject}: create one, or allow that`);
  }
  const stream = await manager.streams.info(name);
  const { subjects = [], storage, persist_mode } = stream.config;
  if (!subjects.some((pattern) => covers(pattern, subject))) {
    throw streamRefusal(name, `covers only part of ${subject}`, 'name a narrower subject');
  }
  if (!trustSource && (storage !== StorageType.File || persist_mode === 'async')) {
    const setting = storage === StorageType.File ? 'persist_mode async' : `storage ${storage}`;
    throw streamRefusal(
      name,
      `has ${setting}, so a crash of the server loses messages`,
      'use plain file storage, or accept that with --trust-source',
    );
  }
  if (!trustSource && evictsDespiteDiscardNew(stream.config)) {
    throw streamRefusal(
      name,
      'has discard new, yet evicts unread messages at its max_msgs_per_subject',
      'set discard_new_per_subject, or accept that with --trust-source',
    );
  }
  return stream;
}

/** The limit at which the stream makes room by dropping its oldest message, read or not. */
export function evictingLimit(config: StreamConfig): string | undefined {
  if (evictsDespiteDiscardNew(config)) return 'max_msgs_per_subject';
  const limits = ['max_msgs', 'max_bytes', 'max_msgs_per_subject'] as const;
  return limits.find((limit) => config.discard === DiscardPolicy.Old && config[limit] > 0);
}

function evictsDespiteDiscardNew(config: StreamConfig): boolean {
  const { discard, max_msgs_per_subject, discard_new_per_subject } = config;
  return discard === DiscardPolicy.New && max_msgs_per_subject > 0 && !discard_new_per_subject;
}

/** While a replicated stream or consumer has no leader, a member may answer with stale figures. */
export function checkLeader(stream: StreamConfig, info: { readonly cluster?: ClusterInfo }): void {
  if (stream.num_replicas > 1 && !info.cluster?.leader) throw new Error('it has no leader');
}

export function streamRefusal(name: string, problem: string, fix: string): SettingsError {
  return new SettingsError(`the stream ${name} ${problem}: ${fix}`);
}

/** Whether every message in the stream is on the subject. */
export function isDedicated(
  { subjects = [], sources = [] }: StreamConfig,
  subject: string,
): boolean {
  return sources.length === 0 && subjects.every((pattern) => covers(subject, pattern));
}

async function createStream(manager: JetStreamManager, subject: string): Promise<StreamInfo> {
  const config = {
    name: streamName(subject),
    subjects: [subject],
    storage: StorageType.File,
    retention: RetentionPolicy.Limits,
    // If an operator adds a limit later, a full stream refuses messages and evicts none.
    discard: DiscardPolicy.New,
  };
  try {
    return await manager.streams.add({ ...config, num_replicas: 3 });
  } catch (error) {
    if (hasCode(error, NOT_A_CLUSTER)) return manager.streams.add({ ...config, num_replicas: 1 });
    // The server adds a reason, such as a peer that is offline, unless the cluster is too small.
    if (!(hasCode(error, NO_PEERS) && error.message.endsWith('for placement'))) throw error;
    return manager.streams.add({ ...config, num_replicas: 2 });
  }
}
