import { SettingsError } from '@acklast/core';
import {
  AckPolicy,
  type ConsumerConfig,
  type ConsumerInfo,
  DeliverPolicy,
  JetStreamApiCodes,
  JetStreamApiError,
  type JetStreamManager,
  type StreamInfo,
} from '@nats-io/jetstream';
import { nanos } from '@nats-io/transport-node';
import { MissingError } from './errors.js';
import { covers } from './names.js';
import { isDedicated } from './stream.js';

/** `max_ack_pending` is for the whole group, and a dead worker's share stays taken for a lease. */
const WORKERS_PER_GROUP = 8;
const ALREADY_EXISTS = 10148;

export type StartPosition = Pick<
  ConsumerConfig,
  'deliver_policy' | 'opt_start_seq' | 'opt_start_time'
>;

export interface DurableSettings {
  readonly name: string;
  readonly subject: string;
  readonly create: boolean;
  readonly ordered: boolean;
  readonly prefetch: number;
  readonly leaseMs: number;
  readonly start: StartPosition;
}

/** The group's consumer, created if need be and allowed. Never changes one. */
export async function ensureDurable(
  manager: JetStreamManager,
  stream: StreamInfo,
  settings: DurableSettings,
): Promise<ConsumerInfo> {
  const streamName = stream.config.name;
  const title = `the consumer ${settings.name} on stream ${streamName}`;
  const read = (): Promise<ConsumerInfo> => manager.consumers.info(streamName, settings.name);
  const consumer = await read()
    .catch((error: unknown) => {
      if (!hasCode(error, JetStreamApiCodes.ConsumerNotFound)) throw error;
      if (settings.create) return manager.consumers.add(streamName, newConfig(stream, settings));
      throw new MissingError(`${title} does not exist: create it, or allow that`);
    })
    .catch((error: unknown) => {
      if (!hasCode(error, ALREADY_EXISTS)) throw error;
      return read();
    });
  const problem = findProblem(consumer.config, stream, settings);
  if (problem) throw new SettingsError(`${title} has ${problem}; change it, or use another group`);
  return consumer;
}

/**
 * Where the consumer began, in terms that hold if it is deleted and made again. Asking again for
 * new messages only would skip all that it had not settled.
 */
export function startOf({ config, created }: ConsumerInfo): StartPosition {
  const { deliver_policy, opt_start_seq, opt_start_time } = config;
  return deliver_policy === DeliverPolicy.New || deliver_policy === DeliverPolicy.Last
    ? { deliver_policy: DeliverPolicy.StartTime, opt_start_time: created }
    : { deliver_policy, opt_start_seq, opt_start_time };
}

export function isPinned(config: ConsumerConfig): boolean {
  return config.priority_policy === 'pinned_client';
}

function hasCode(error: unknown, code: number): boolean {
  return error instanceof JetStreamApiError && error.code === code;
}

function newConfig(stream: StreamInfo, settings: DurableSettings): Partial<ConsumerConfig> {
  const { name, subject, ordered, prefetch, leaseMs, start } = settings;
  // When ordered, all that one worker leaves unsettled must fit in the next, which sorts it.
  const wanted = ordered ? prefetch : Math.max(prefetch * WORKERS_PER_GROUP, 1_000);
  const allowed = stream.config.consumer_limits?.max_ack_pending ?? 0;
  return {
    durable_name: name,
    filter_subject: subject,
    ack_policy: AckPolicy.Explicit,
    ack_wait: nanos(leaseMs),
    max_deliver: -1,
    max_ack_pending: allowed > 0 ? Math.min(wanted, allowed) : wanted,
    ...start,
    ...(ordered && {
      priority_policy: 'pinned_client',
      priority_groups: ['ordered'],
      // The pin outlasts the lease, so a dead worker's messages are due before any newer one.
      priority_timeout: nanos(Math.ceil(leaseMs * 1.25)),
    }),
  };
}

function findProblem(
  config: ConsumerConfig,
  stream: StreamInfo,
  { subject, ordered }: DurableSettings,
): string | undefined {
  const filters = config.filter_subjects ?? [config.filter_subject || '>'];
  const readsSubject =
    filters.some((filter) => covers(filter, subject)) &&
    (isDedicated(stream.config, subject) || filters.every((filter) => filter === subject));
  const problems: [found: unknown, problem: string][] = [
    [config.deliver_subject, 'a deliver_subject, but must be a pull consumer'],
    [
      config.ack_policy !== AckPolicy.Explicit,
      `ack_policy ${config.ack_policy}, which loses a crashed worker's messages, but needs explicit`,
    ],
    [
      (config.max_deliver ?? -1) > 0,
      `max_deliver ${config.max_deliver}, which drops messages after an outage, but needs -1`,
    ],
    [(config.max_ack_pending ?? -1) <= 0, 'an unlimited max_ack_pending, but needs a bound'],
    [config.headers_only, 'headers_only, which leaves out the payloads'],
    [config.inactive_threshold, 'an inactive_threshold, so it forgets its position in an outage'],
    [!config.durable_name, 'no durable_name, so it forgets its position in an outage'],
    [config.mem_storage, 'mem_storage, so it forgets its position in a restart'],
    [
      config.deliver_policy === DeliverPolicy.LastPerSubject,
      'deliver_policy last_per_subject, which skips messages',
    ],
    [!readsSubject, `filter_subject ${filters.join(', ')}, but needs ${subject}`],
    [
      ordered && !isPinned(config),
      'no priority_policy pinned_client (NATS 2.11 or later), which keeping order needs',
    ],
  ];
  return problems.find(([found]) => found)?.[1];
}
