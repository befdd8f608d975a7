import { type Adapter, type BrokerSettings, parseServerUrl, SettingsError } from '@acklast/core';
import type { Command } from 'commander';
import {
  type ConnectionFlags,
  connectionOptions,
  passwordReader,
  readConnection,
} from './connection.js';
import { addGroup, plainName, setting } from './options.js';

/** A loader for each plain URL scheme, so that only the client in use is imported. */
export type Adapters = Readonly<Record<string, () => Promise<Adapter>>>;

export interface BrokerFlags extends ConnectionFlags<'broker'> {
  readonly source: string;
  readonly create: boolean;
  readonly trustSource?: boolean | undefined;
  readonly ordered?: boolean | undefined;
}

export interface Broker {
  readonly adapter: Adapter;
  readonly settings: BrokerSettings;
}

const PLAIN_SCHEMES = new Map([
  ['kafkas', 'kafka'],
  ['amqps', 'amqp'],
  ['tls', 'nats'],
]);

/** The URL's scheme, or for a TLS scheme its plain twin. */
export function brokerKind(url: string): string {
  const scheme = /^([a-z][a-z\d+.-]*):/i.exec(url)?.[1]?.toLowerCase() ?? '';
  return PLAIN_SCHEMES.get(scheme) ?? scheme;
}

export function addBrokerOptions(command: Command): Command {
  return addGroup(command, 'Broker:', [
    ...connectionOptions(
      'broker',
      'kafka://host:port[,host:port], amqp://…, nats://… or file:path',
    ),
    setting('--source <name>', 'the topic, queue or subject')
      .argParser(plainName)
      .default('stock-reservations'),
    setting('--trust-source', 'use an existing AMQP queue that was declared otherwise'),
    setting('--ordered', 'keep order per key (the default): on AMQP and NATS one worker is active'),
    setting('--no-ordered', 'let workers share a queue or a durable, in no order'),
    setting('--no-create', 'never create a topic, queue, stream or consumer'),
  ]);
}

export async function resolveBroker(
  flags: BrokerFlags,
  adapters: Adapters,
  server: 'broker' | 'outcomesBroker' = 'broker',
): Promise<Broker> {
  const connection = readConnection(flags, server);
  const kind = brokerKind(connection.url);
  const load = Object.hasOwn(adapters, kind) ? adapters[kind] : undefined;
  if (!load) {
    const starts = Object.keys(adapters).map((each) => (each === 'file' ? 'file:' : `${each}://`));
    const which = server === 'broker' ? 'broker' : 'outcomes broker';
    throw new SettingsError(`the ${which} URL must start with ${starts.join(' or ')}`);
  }
  if (connection.credentials && kind !== 'nats') {
    throw new SettingsError('a credentials file is only for NATS; give a password file instead');
  }
  const { source: name, create, trustSource, ordered } = flags;
  // A token expires, so Kafka's adapter reads its file again for each login.
  const login = usesOAuth(connection.url) && { token: passwordReader(flags, server) };
  const settings = { ...connection, ...login, name, create, trustSource, ordered };
  return { adapter: await load(), settings };
}

function usesOAuth(url: string): boolean {
  if (brokerKind(url) !== 'kafka') return false;
  return parseServerUrl(url, 'The broker URL').query.get('sasl')?.toLowerCase() === 'oauthbearer';
}
