import type { BrokerSettings } from '@acklast/core';
import { onTestFinished } from 'vitest';
import { Cluster } from '../src/client/cluster.js';
import { Group } from '../src/client/group.js';
import { openTopic } from '../src/client/open-topic.js';
import { persist } from '../src/errors.js';
import { parseTarget } from '../src/settings.js';

/** The client's own parts, to do what a source or publisher never would. */
export async function bareClient(settings: BrokerSettings) {
  const cluster = new Cluster(parseTarget(settings));
  onTestFinished(() => cluster.close());
  const topic = await openTopic(cluster);
  const group = new Group(topic, settings.name, 60_000);
  await persist(cluster.closed, () => group.committed([0]));
  return { topic, group };
}
