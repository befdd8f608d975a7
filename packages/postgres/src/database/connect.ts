import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import type { ConnectionOptions } from 'node:tls';
import { parseServerUrl, SettingsError, type TlsSettings } from '@acklast/core';
import type { PoolConfig } from 'pg';
import { sqlState } from './faults.js';
import { type OwnPool, ownPool } from './own-pool.js';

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

export interface OwnDatabase extends OwnPool {
  /** Holds no password. */
  readonly description: string;
}

/** A pool for each host, which connects on first use. Throws a SettingsError for a bad URL. */
export function connectDatabase(settings: DatabaseSettings): OwnDatabase {
  const { hosts, description } = parseHosts(settings);
  const pools = hosts.map((host) => ownPool({ ...host, max: settings.poolSize ?? 5 }));
  let current = 0;

  return {
    description,
    async withConnection(work) {
      for (let untried = pools.length - 1; ; untried--) {
        const index = current;
        let connected = false;
        try {
          return await (pools[index] as OwnPool).withConnection((connection) => {
            connected = true;
            return work(connection);
          });
        } catch (error) {
          const state = sqlState(error);
          if (!connected || !state || state === READ_ONLY) current = (index + 1) % pools.length;
          if (connected || untried === 0) throw error;
        }
      }
    },
    async close() {
      await Promise.allSettled(pools.map((pool) => pool.close()));
    },
  };
}

const READ_ONLY = '25006';
const SSL_MODES = ['disable', 'no-verify', 'require', 'verify-ca', 'verify-full'];

function parseHosts(settings: DatabaseSettings): { hosts: PoolConfig[]; description: string } {
  // libpq spells a Unix socket with no host, or with the directory as a parameter.
  const spelled = settings.url.replace(/^(\w+:\/\/(?:[^/]*@)?)(?=\/)/, '$1localhost');
  const url = parseServerUrl(spelled, 'the database URL');
  if (url.scheme !== 'postgres' && url.scheme !== 'postgresql') {
    throw new SettingsError('the database URL must start with postgres://');
  }
  const { query } = url;
  const shared: PoolConfig = {
    user: url.user ?? query.get('user') ?? undefined,
    password: settings.password ?? url.password ?? query.get('password') ?? undefined,
    database: url.path,
    application_name: query.get('application_name') ?? 'acklast',
    options: query.get('options') ?? undefined,
  };
  const ssl = tlsOptions(query, settings.tls);

  const hosts = url.hosts.map(({ host, port = Number(query.get('port') ?? 5432) }): PoolConfig => {
    if (!Number.isInteger(port) || port < 1 || port > 65_535) {
      throw new SettingsError("the database URL's port must be a number from 1 to 65535");
    }
    const name = query.get('host') ?? host;
    // pg names the server to TLS only by DNS name, so an address would be checked as localhost.
    return {
      ...shared,
      host: name,
      port,
      ssl: !!ssl && { ...ssl, ...(isIP(name) && { host: name }) },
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
