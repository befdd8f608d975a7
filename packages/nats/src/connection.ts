import { isIPv6 } from 'node:net';
import { createSecureContext } from 'node:tls';
import { type BrokerSettings, describeError, parseServerUrl, SettingsError } from '@acklast/core';
import { type JetStreamManager, jetstreamManager } from '@nats-io/jetstream';
import {
  credsAuthenticator,
  type NatsConnection,
  type NodeConnectionOptions,
  type TlsOptions,
} from '@nats-io/transport-node';
import { connectOrDiscard } from './client-internals.js';
import { connectError, requestError } from './errors.js';
import { checkSubject } from './names.js';

const DEFAULT_PORT = 4222;
const REPLY_TIMEOUT_MS = 5_000;

export interface Link {
  readonly connection: NatsConnection;
  readonly manager: JetStreamManager;
}

export interface Endpoint {
  /** Holds no password. */
  readonly description: string;
  /** Tries each host once. The connection never reconnects. */
  connect(): Promise<Link>;
}

/** Checks the settings, and does no I/O. */
export function natsEndpoint(settings: BrokerSettings): Endpoint {
  const url = parseServerUrl(settings.url, 'The broker URL');
  if (url.scheme !== 'nats' && url.scheme !== 'tls') {
    throw new SettingsError(`a NATS URL starts with nats:// or tls://, not ${url.scheme}://`);
  }
  if (url.path !== '' || url.query.size > 0) {
    throw new SettingsError('a NATS URL has no path or query; give the subject as the name');
  }
  checkSubject(settings.name);
  const login = loginOptions(url.user, settings.password ?? url.password, settings.credentials);
  const tls = settings.tls || url.scheme === 'tls' ? tlsOptions(settings) : undefined;
  let turn = 0;

  async function connect(): Promise<Link> {
    const failures: Error[] = [];
    // Each attempt starts at the next host, so a server that connects but cannot serve is left.
    const first = turn++ % url.hosts.length;
    const hosts = [...url.hosts.slice(first), ...url.hosts.slice(0, first)];
    for (const { host, port = DEFAULT_PORT } of hosts) {
      const address = `${isIPv6(host) ? `[${host}]` : host}:${port}`;
      // Without `host`, the certificate of a server named by IP address is checked for "localhost".
      const secure = tls && { tls: { ...tls, host } };
      try {
        return await dial({ servers: address, ...login, ...secure });
      } catch (error) {
        failures.push(connectError(error, address));
      }
    }
    throw failures.find((failure) => failure instanceof SettingsError) ?? failures[0];
  }

  return { description: `${url.publicUrl} ${settings.name}`, connect };
}

async function dial(options: NodeConnectionOptions): Promise<Link> {
  const connection = await connectOrDiscard({
    ...options,
    name: 'acklast',
    reconnect: false,
    ignoreClusterUpdates: true,
    noAsyncTraces: true,
    // Node then tries every address of a name by itself, on one socket.
    resolve: false,
    timeout: REPLY_TIMEOUT_MS,
    pingInterval: 10_000,
  });
  const manager = await jetstreamManager(connection, {
    checkAPI: false,
    timeout: REPLY_TIMEOUT_MS,
  });
  return { connection, manager };
}

/** Reports a lost connection, and a denied subject, which the server tells only out of band. */
export function onConnectionFault(
  connection: NatsConnection,
  doing: string,
  fail: (error: Error) => void,
): void {
  void connection.closed().then((error) => {
    const reason = error ? `: ${describeError(error)}` : '';
    fail(new Error(`the connection to NATS was lost${reason}`));
  });
  void (async (): Promise<void> => {
    for await (const status of connection.status()) {
      if (status.type === 'error') fail(requestError(status.error, doing));
    }
  })();
}

function loginOptions(
  user: string | undefined,
  password: string | undefined,
  credentials: string | undefined,
): NodeConnectionOptions {
  if (credentials !== undefined) {
    const authenticator = credsAuthenticator(Buffer.from(`${credentials.trim()}\n`));
    try {
      authenticator('nonce');
    } catch {
      throw new SettingsError('the NATS credentials must hold a user JWT and an NKEY seed');
    }
    return { authenticator };
  }
  // By NATS custom, a lone name before the @ is a token.
  return user !== undefined && password !== undefined
    ? { user, pass: password }
    : { token: password ?? user };
}

function tlsOptions({ tls }: BrokerSettings): TlsOptions {
  const pem = { ca: tls?.ca, cert: tls?.cert, key: tls?.key };
  try {
    createSecureContext(pem);
  } catch (error) {
    throw new SettingsError(`the TLS certificate or key is not usable: ${describeError(error)}`);
  }
  return pem;
}
