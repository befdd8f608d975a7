import { type BrokerSettings, SettingsError } from '@acklast/core';
import {
  DiscardPolicy,
  JetStreamApiError,
  type JetStreamManager,
  RetentionPolicy,
  StorageType,
  type StreamConfig,
  type StreamInfo,
} from '@nats-io/jetstream';
import { MissingError } from './errors.js';
import { covers, streamName } from './names.js';

const NOT_A_CLUSTER = 10074;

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
  return stream;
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
    if (!(error instanceof JetStreamApiError && error.code === NOT_A_CLUSTER)) throw error;
    return manager.streams.add({ ...config, num_replicas: 1 });
  }
}
