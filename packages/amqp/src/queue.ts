import { type BrokerSettings, describeError, SettingsError } from '@acklast/core';
import type { Channel } from 'amqplib';
import type { Link } from './link.js';

export const ACCESS_REFUSED = 403;
const NOT_FOUND = 404;
const RESOURCE_LOCKED = 405;
const PRECONDITION_FAILED = 406;

/** RabbitMQ's reason for closing a channel. */
interface Refusal {
  readonly code: number;
  readonly reason: string;
}

/** Creates the queue if it is missing and that is allowed. Returns whether it was there before. */
export async function ensureQueue(link: Link, settings: BrokerSettings): Promise<boolean> {
  const { name, create = true, ordered = false } = settings;
  const absence = await attempt(link, (channel) => channel.checkQueue(name));
  // A user who may not look at the queue may still be allowed to publish to it.
  if (!absence || absence.code === ACCESS_REFUSED) return true;
  if (absence.code === RESOURCE_LOCKED) return true;
  // The same code also reports a queue whose node is down.
  if (!absence.reason.includes('no queue')) throw new Error(absence.reason);
  if (!create) {
    throw new SettingsError(`the queue "${name}" does not exist, and creating it is turned off`);
  }
  const refusal = await declare(link, name, ordered);
  if (!refusal) return false;
  if (refusal.code === PRECONDITION_FAILED && refusal.reason.includes('inequivalent')) return true;
  if (refusal.code === NOT_FOUND) throw new Error(refusal.reason);
  throw new SettingsError(`cannot create the queue "${name}": ${refusal.reason}`);
}

/**
 * AMQP cannot read a queue's arguments. Declaring it again succeeds only if they are the same,
 * which is the one way to learn that it has no delivery limit.
 */
export async function refuseUnlessSafe(link: Link, settings: BrokerSettings): Promise<void> {
  const { name, ordered = false } = settings;
  const refusal = await declare(link, name, ordered);
  if (!refusal) return;
  if (refusal.code === NOT_FOUND) throw new Error(refusal.reason);
  if (refusal.code === PRECONDITION_FAILED && !(await declare(link, name, !ordered))) {
    // A single active consumer is safe even for a worker that did not ask for order.
    if (!ordered) return;
    throw new SettingsError(
      `the queue "${name}" cannot keep order, since it was declared without ` +
        'x-single-active-consumer; use a new queue, or turn ordering off',
    );
  }
  const problem =
    refusal.code === PRECONDITION_FAILED ? 'was declared otherwise' : 'cannot be checked';
  throw new SettingsError(
    `the queue "${name}" ${problem}, so it may drop messages at a delivery limit; ` +
      'make sure that it has none and pass --trust-source (trustSource), or use a new queue ' +
      `(${refusal.reason})`,
  );
}

function declare(link: Link, name: string, ordered: boolean): Promise<Refusal | undefined> {
  const queueArguments = {
    'x-queue-type': 'quorum',
    // By default a message is dropped after 20 deliveries, and each lost connection counts as one.
    'x-delivery-limit': -1,
    ...(ordered && { 'x-single-active-consumer': true }),
  };
  return attempt(link, (channel) =>
    channel.assertQueue(name, { durable: true, arguments: queueArguments }),
  );
}

/** A refusal closes the channel, so each request gets one of its own. */
async function attempt(
  link: Link,
  request: (channel: Channel) => Promise<unknown>,
): Promise<Refusal | undefined> {
  const channel = await link.model.createChannel();
  channel.on('error', () => {}); // The request rejects with the same error.
  try {
    await request(channel);
  } catch (error) {
    const refusal = asRefusal(error);
    if (!refusal) throw error;
    return refusal;
  }
  await channel.close();
  return undefined;
}

export function asRefusal(error: unknown): Refusal | undefined {
  const { code } = error as { code?: unknown };
  if (typeof code !== 'number' || code < ACCESS_REFUSED || code > PRECONDITION_FAILED) return;
  const text = describeError(error);
  return { code, reason: /with message "(.*)"$/.exec(text)?.[1] ?? text };
}
