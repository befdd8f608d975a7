import { SettingsError, type Source, type SourceSettings, type Subscription } from '@acklast/core';
import { Connector } from './connect.js';
import type { Link } from './link.js';
import type { AmqpDelivery } from './message.js';
import { ACCESS_REFUSED, asRefusal, ensureQueue, refuseUnlessSafe } from './queue.js';
import { AmqpSubscription } from './subscription.js';

const DEFAULT_PREFETCH = 20_000;
/** The field has 16 bits, and 0 in it means no limit. */
const MAX_PREFETCH = 65_535;

/** Consumes a RabbitMQ queue. The queue is the group, so `group` and `from` have no effect. */
export function amqpSource(settings: SourceSettings): Source {
  const connector = new Connector(settings, settings.leaseMs);
  const { name, prefetch = DEFAULT_PREFETCH, trustSource = false } = settings;
  if (!Number.isInteger(prefetch) || prefetch < 1 || prefetch > MAX_PREFETCH) {
    throw new SettingsError(
      `prefetch must be a whole number from 1 to ${MAX_PREFETCH}, not ${prefetch}`,
    );
  }

  async function subscribe(link: Link): Promise<Subscription<AmqpDelivery>> {
    const existed = await ensureQueue(link, settings);
    if (existed && !trustSource) await refuseUnlessSafe(link, settings);
    return AmqpSubscription.start(link, name, prefetch);
  }

  function explain(error: unknown): never {
    const refusal = asRefusal(error);
    if (refusal?.code !== ACCESS_REFUSED || refusal.reason.includes('exclusive use')) throw error;
    throw new SettingsError(`cannot consume the queue "${name}": ${refusal.reason}`);
  }

  return {
    description: connector.description,
    open: () => connector.open(subscribe).catch(explain),
  };
}
