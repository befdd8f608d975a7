import type { ServerKind } from './types.js';

type Versions = Readonly<Record<ServerKind, string>>;

const newestVersions: Versions = {
  postgres: '18.6',
  kafka: '4.4.0',
  amqp: '4.2.5',
  nats: '2.15.3',
};

/** The oldest line of each server that the manual claims. */
export const oldestVersions: Versions = {
  postgres: '14.23',
  kafka: '3.3.2',
  amqp: '3.13.7',
  nats: '2.10.27',
};

/** What a server runs unless it is given a version. */
export const versions: Versions =
  process.env.ACKLAST_SERVERS_VERSIONS === 'oldest' ? oldestVersions : newestVersions;
