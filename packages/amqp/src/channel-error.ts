import { describeError } from '@acklast/core';
import type { Channel } from 'amqplib';
import type { Link } from './link.js';

export const ACCESS_REFUSED = 403;
export const NOT_FOUND = 404;
export const RESOURCE_LOCKED = 405;
export const PRECONDITION_FAILED = 406;

/** RabbitMQ's reason for closing a channel. */
export interface ChannelError {
  readonly code: number;
  readonly reason: string;
}

/** A refusal closes the channel, so each request gets one of its own. */
export async function attempt(
  link: Link,
  request: (channel: Channel) => Promise<unknown>,
): Promise<ChannelError | undefined> {
  const channel = await link.model.createChannel();
  channel.on('error', () => {}); // The request rejects with the same error.
  try {
    await request(channel);
  } catch (error) {
    const refusal = asChannelError(error);
    if (!refusal) throw error;
    return refusal;
  }
  await channel.close();
  return undefined;
}

export function asChannelError(error: unknown): ChannelError | undefined {
  const { code } = error as { code?: unknown };
  if (typeof code !== 'number' || code < ACCESS_REFUSED || code > PRECONDITION_FAILED) return;
  const text = describeError(error);
  return { code, reason: /with message "(.*)"$/.exec(text)?.[1] ?? text };
}
