// Refuses the servers and queues that would lose messages.
import { type BrokerSettings, SettingsError } from '@acklast/core';
import { ACCESS_REFUSED, attempt } from './channel-error.js';
import { type Declaration, ENDLESS_DELIVERIES, type Reading } from './declaration.js';
import type { Link } from './link.js';

/** Arguments that cannot drop or hide a message, whatever their value. */
const HARMLESS = new Set([
  'x-overflow',
  'x-single-active-consumer',
  'x-quorum-initial-group-size',
  'x-queue-leader-locator',
]);

export function refuseOldServer(link: Link): void {
  if (!isBefore(link, 3, 13)) return;
  throw new SettingsError(`RabbitMQ ${link.version} is too old; upgrade it to 3.13 or later`);
}

export async function refuseUnsafeSource(
  link: Link,
  { name, trustSource = false }: BrokerSettings,
  { declaration, reason }: Reading,
): Promise<void> {
  if (declaration) refuseNegativeLimit(link, name, declaration);
  if (declaration && keepsEverything(declaration)) return;
  if (declaration?.['x-queue-type'] === 'stream') throw streamError(name);
  await refuseUnreadable(link, name);
  if (!declaration && isBefore(link, 4, 0)) {
    throw new SettingsError(
      `the queue "${name}" cannot be checked for an x-delivery-limit of -1, with which RabbitMQ ` +
        `${link.version} drops messages; give the user the configure permission on it (${reason})`,
    );
  }
  if (trustSource) return;
  throw new SettingsError(
    `the queue "${name}" ${declaration ? 'was declared otherwise' : 'cannot be checked'}, so it ` +
      'may drop messages at a delivery limit; make sure that it has none and pass ' +
      `--trust-source (trustSource), or use a new queue (${reason})`,
  );
}

export function refuseUnsafeDestination(link: Link, name: string, declaration: Declaration): void {
  refuseNegativeLimit(link, name, declaration);
  const { 'x-queue-type': type, 'x-overflow': overflow } = declaration;
  const cap = ['x-max-length', 'x-max-length-bytes'].find((key) => declaration[key] !== undefined);
  // A stream's cap is its retention. A quorum queue takes reject-publish-dlx for drop-head.
  if (!cap || type === 'stream' || overflow === 'reject-publish') return;
  if (overflow === 'reject-publish-dlx' && type !== 'quorum') return;
  throw new SettingsError(
    `the queue "${name}" has an ${cap}, and when full would confirm new messages and drop old ` +
      'ones; use a queue whose x-overflow is reject-publish',
  );
}

function keepsEverything(declaration: Declaration): boolean {
  const { durable, 'x-queue-type': type, 'x-delivery-limit': limit, ...rest } = declaration;
  return (
    durable === true &&
    type === 'quorum' &&
    (Number(limit) < 0 || Number(limit) >= ENDLESS_DELIVERIES) &&
    Object.entries(rest).every(([key, value]) => value === undefined || HARMLESS.has(key))
  );
}

/** No way of consuming such a queue is safe: whatever a crash leaves unacknowledged is gone. */
function refuseNegativeLimit(link: Link, name: string, declaration: Declaration): void {
  const limit = Number(declaration['x-delivery-limit']);
  if (!(limit < 0 && isBefore(link, 4, 0))) return;
  throw new SettingsError(
    `the queue "${name}" has an x-delivery-limit of ${limit}, with which RabbitMQ ${link.version} ` +
      'drops every message that a consumer gives back; move its messages to a new queue, as ' +
      '"A limit of -1 on RabbitMQ 3.13" in docs/rabbitmq.md shows',
  );
}

/**
 * Asks to consume with a priority that is no number, which takes no message and needs only `read`.
 * A queue objects to the value, and a stream, which has no priorities, names its type.
 */
async function refuseUnreadable(link: Link, name: string): Promise<void> {
  const refusal = await attempt(link, (channel) =>
    channel.consume(name, () => {}, { arguments: { 'x-priority': 'none' } }),
  );
  if (refusal?.code === ACCESS_REFUSED) {
    throw new SettingsError(`cannot consume the queue "${name}": ${refusal.reason}`);
  }
  if (refusal?.reason.endsWith('rabbit_stream_queue')) throw streamError(name);
}

function streamError(name: string): SettingsError {
  return new SettingsError(
    `"${name}" is a stream, which keeps no record of what was acknowledged; use a quorum queue`,
  );
}

function isBefore({ version }: Link, major: number, minor: number): boolean {
  const [ownMajor = 0, ownMinor = 0] = version.split('.').map(Number);
  return ownMajor < major || (ownMajor === major && ownMinor < minor);
}
