import {
  SettingsError,
  type Source,
  type SourceContext,
  type SourceSettings,
  type Subscription,
} from '@acklast/core';
import {
  type ConsumerInfo,
  DeliverPolicy,
  DiscardPolicy,
  type StreamConfig,
  type StreamInfo,
} from '@nats-io/jetstream';
import { millis } from '@nats-io/transport-node';
import { natsEndpoint } from './connection.js';
import { ensureDurable, isPinned, type StartPosition, startOf } from './durable.js';
import { MissingError, requestError } from './errors.js';
import { GapWatch } from './gaps.js';
import { covers, durableName } from './names.js';
import { ensureStream, streamRefusal } from './stream.js';
import { NatsSubscription } from './subscription.js';

/** One batch of 150 ms at 100,000 messages a second, the next one, and some on their way. */
const DEFAULT_PREFETCH = 40_000;
const DEFAULT_LEASE_MS = 10_000;

/** Consumes the subject `settings.name` through a durable pull consumer named by the group. */
export function natsSource(settings: SourceSettings): Source {
  const { name: subject, create = true, ordered = false } = settings;
  const endpoint = natsEndpoint(settings);
  const prefetch = wholeNumber('prefetch', settings.prefetch ?? DEFAULT_PREFETCH, 1, 1_000_000);
  const leaseMs = wholeNumber('leaseMs', settings.leaseMs ?? DEFAULT_LEASE_MS, 100, 86_400_000);
  const gaps = new GapWatch(subject);
  let previous: { stream: StreamInfo; consumer: ConsumerInfo } | undefined;

  function startIn(stream: StreamInfo): StartPosition {
    if (previous?.stream.created === stream.created) return startOf(previous.consumer);
    // All of a stream that was made again is new to the group.
    const skipsHistory = settings.from === 'latest' && !previous;
    return { deliver_policy: skipsHistory ? DeliverPolicy.New : DeliverPolicy.All };
  }

  async function open(context: SourceContext): Promise<Subscription> {
    const name = durableName(settings.group ?? context.defaultGroup);
    const link = await endpoint.connect();
    try {
      const stream = await ensureStream(link.manager, settings);
      checkStoredSubject(stream.config, subject);
      const durable = { name, subject, create, ordered, prefetch, leaseMs, start: startIn(stream) };
      const consumer = await ensureDurable(link.manager, stream, durable);
      if (!previous) warnOfLimits(stream.config, consumer, { ...settings, prefetch }, context);
      previous = { stream, consumer };
      gaps.check(stream, consumer, context);
      return new NatsSubscription({
        ...link,
        consumer,
        prefetch,
        observe: (streamNow, consumerNow) => gaps.check(streamNow, consumerNow, context),
      });
    } catch (cause) {
      await link.connection.close();
      const error = requestError(cause, `consume ${subject}`);
      throw previous && error instanceof MissingError ? new Error(error.message) : error;
    }
  }

  return { description: endpoint.description, open };
}

function wholeNumber(name: string, value: number, min: number, max: number): number {
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  throw new SettingsError(`${name} must be a whole number from ${min} to ${max}, not ${value}`);
}

function checkStoredSubject({ name, subject_transform }: StreamConfig, subject: string): void {
  if (!subject_transform) return;
  const { src, dest } = subject_transform;
  if (covers(src || '>', subject) && !covers(subject, dest)) {
    const problem = `has a subject_transform that stores ${subject} as ${dest}`;
    throw streamRefusal(name, problem, 'use a stream without one');
  }
}

/** Existing settings that are safe enough to use, but not what the worker would have chosen. */
function warnOfLimits(
  stream: StreamConfig,
  { name, config }: ConsumerInfo,
  { prefetch, leaseMs }: SourceSettings & { prefetch: number },
  context: SourceContext,
): void {
  const sizeLimits = ['max_msgs', 'max_bytes', 'max_msgs_per_subject'] as const;
  const evicting = sizeLimits.find((limit) => stream[limit] > 0);
  if (evicting && stream.discard === DiscardPolicy.Old) {
    context.warn(
      `the stream ${stream.name} evicts unread messages at its ${evicting}; discard new prevents that`,
    );
  }
  const { max_ack_pending = 0, ack_wait = 0 } = config;
  if (max_ack_pending < prefetch) {
    context.warn(
      `the consumer ${name} has max_ack_pending ${max_ack_pending}, below the prefetch of ` +
        `${prefetch}; raise it for larger batches`,
    );
  } else if (isPinned(config) && max_ack_pending > prefetch) {
    context.warn(
      `the consumer ${name} has max_ack_pending ${max_ack_pending}, above the prefetch of ` +
        `${prefetch}; make them equal to keep order when another worker takes over`,
    );
  }
  if (leaseMs !== undefined && millis(ack_wait) !== leaseMs) {
    context.warn(`the consumer ${name} keeps its ack_wait of ${millis(ack_wait)} ms as the lease`);
  }
}
