import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { parseServerUrl, SettingsError, type TlsSettings } from '@acklast/core';
import { createPool, type DatabasePool } from 'slonik';
import { driverFactory } from './driver.js';
import { sqlState } from './faults.js';
import { type Database, databaseOf } from './port.js';

export interface DatabaseSettings {
  /** May list several hosts. One that is down or read-only is passed over for the next. */
  readonly url: string;
  /** Takes the place of the URL's password. */
  readonly password?: string | undefined;
  /** Turns TLS on, as `sslmode` in the URL does. */
  readonly tls?: TlsSettings | undefined;
  /** Default: 5. */
  readonly poolSize?: number | undefined;
}

export interface OwnDatabase extends Database {
  /** Holds no password. */
  readonly description: string;
  close(): Promise<void>;
}

interface Host {
  readonly uri: string;
  readonly ssl: ConnectionOptions | undefined;
  pool?: Promise<DatabasePool> | undefined;
}

/** A slonik pool for each host, made on first use. Throws a SettingsError for a bad URL. */
export function connectDatabase(settings: DatabaseSettings): OwnDatabase {
  const { hosts, description } = parseHosts(settings);
  let current = 0;

  function poolOf(host: Host): Promise<DatabasePool> {
    host.pool ??= createPool(host.uri, {
      ...(host.ssl && { ssl: host.ssl }),
      driverFactory,
      maximumPoolSize: settings.poolSize ?? 5,
      idleTimeout: 60_000,
      gracefulTerminationTimeout: 1,
      // The settler is the only layer that retries.
      connectionRetryLimit: 0,
      queryRetryLimit: 0,
      // These would be start-up parameters, which PgBouncer refuses. Transactions set their own.
      statementTimeout: 'DISABLE_TIMEOUT',
      idleInTransactionSessionTimeout: 'DISABLE_TIMEOUT',
      // Nothing is set beyond a transaction, so there is nothing to reset.
      resetConnection: async () => {},
    }).catch((error: unknown) => {
      host.pool = undefined;
      throw error;
    });
    return host.pool;
  }

  return {
    description,
    async withConnection(work) {
      for (let untried = hosts.length - 1; ; untried--) {
        const index = current;
        let connected = false;
        try {
          return await databaseOf(await poolOf(hosts[index] as Host)).withConnection(
            (connection) => {
              connected = true;
              return work(connection);
            },
          );
        } catch (error) {
          const state = sqlState(error);
          if (!connected || !state || state === READ_ONLY) current = (index + 1) % hosts.length;
          if (connected || untried === 0) throw error;
        }
      }
    },
    async close() {
      await Promise.allSettled(hosts.map(async (host) => (await host.pool)?.end()));
    },
  };
}

const READ_ONLY = '25006';
const SSL_MODES = ['disable', 'no-verify', 'require', 'verify-ca', 'verify-full'];

function parseHosts(settings: DatabaseSettings): { hosts: Host[]; description: string } {
  // libpq spells a Unix socket with no host, or with the directory as a parameter.
  const spelled = settings.url.replace(/^(\w+:\/\/(?:[^/]*@)?)(?=\/)/, '$1localhost');
  const url = parseServerUrl(spelled, 'the database URL');
  if (url.scheme !== 'postgres' && url.scheme !== 'postgresql') {
    throw new SettingsError('the database URL must start with postgres://');
  }
  const { query } = url;
  const password = settings.password ?? url.password ?? query.get('password') ?? '';
  const login = [url.user ?? query.get('user') ?? '', password].map(encodeURIComponent).join(':');
  const passedOn = new URLSearchParams({
    application_name: query.get('application_name') ?? 'acklast',
  });
  if (query.has('options')) passedOn.set('options', query.get('options') ?? '');
  const ssl = tlsOptions(query, settings.tls);

  const hosts = url.hosts.map(({ host, port = Number(query.get('port') ?? 5432) }): Host => {
    const name = query.get('host') ?? host;
    const path = encodeURIComponent(url.path);
    return {
      uri: `postgres://${login}@${encodeURIComponent(name)}:${port}/${path}?${passedOn}`,
      // pg names the server to TLS only by DNS name, so an address would be checked as localhost.
      ssl: ssl && { ...ssl, ...(isIP(name) && { host: name }) },
    };
  });
  return { hosts, description: url.publicUrl };
}

/** Every mode that encrypts also verifies the certificate and its name, except `no-verify`. */
function tlsOptions(query: URLSearchParams, tls?: TlsSettings): ConnectionOptions | undefined {
  const mode = query.get('sslmode') ?? (query.get('ssl') === 'true' ? 'require' : null);
  if (mode !== null && !SSL_MODES.includes(mode)) {
    throw new SettingsError(`sslmode in the database URL must be one of ${SSL_MODES.join(', ')}`);
  }
  function read(parameter: string): string | undefined {
    const file = query.get(parameter);
    try {
      return file === null ? undefined : readFileSync(file, 'utf8');
    } catch {
      throw new SettingsError(`cannot read ${file}, the ${parameter} in the database URL`);
    }
  }
  const ca = tls?.ca ?? read('sslrootcert');
  const cert = tls?.cert ?? read('sslcert');
  const key = tls?.key ?? read('sslkey');
  if (!tls && (mode === 'disable' || !(mode || ca || cert))) return undefined;
  return { ca, cert, key, rejectUnauthorized: mode !== 'no-verify' };
}
