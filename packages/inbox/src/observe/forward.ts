import type { Subscription } from '@acklast/core';

/** A subscription's methods as a plain object, for a wrapper to spread and override. */
export function forward(subscription: Subscription): Subscription {
  return {
    receive: (max, signal) => subscription.receive(max, signal),
    acknowledge: (settled) => subscription.acknowledge(settled),
    backlog: () => subscription.backlog(),
    close: () => subscription.close(),
  };
}
