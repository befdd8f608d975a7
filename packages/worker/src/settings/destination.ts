import type { Destination } from '@acklast/core';
import { type Broker, takesUrl } from './broker.js';

export function describeDestination({ broker, name }: Destination): string {
  return broker.endsWith(':') ? `the ${broker.slice(0, -1)} ${name}` : `${name} at ${broker}`;
}

/** Whether the destination is on this broker: one of its kind, with an address in common. */
export function isOnBroker({ broker: url }: Destination, { adapter, settings }: Broker): boolean {
  if (!takesUrl(adapter, url)) return false;
  const own = adapter.addresses(settings.url);
  return adapter.addresses(url).some((address) => own.includes(address));
}
