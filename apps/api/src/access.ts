import { timingSafeEqual } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import { describeError, SettingsError } from '@acklast/core';
import { readSecret, readToken } from '@acklast/worker';
import type { ServeFlags } from './command.js';

const LOOPBACK = /^(localhost|::1|127\.\d+\.\d+\.\d+)$/i;
const MIN_TOKEN_LENGTH = 16;

/** Returns a check of an Authorization header. */
export function tokenCheck({
  tokenFile,
  listen,
}: ServeFlags): (header: string | undefined) => boolean {
  const token = readToken(tokenFile, 'ACKLAST_API_TOKEN');
  const advice = 'try `openssl rand -hex 16`';
  if (!token) throw new SettingsError(`set ACKLAST_API_TOKEN or give --token-file; ${advice}`);
  if (!/^[!-~]+$/.test(token)) throw new SettingsError('the token must be ASCII, with no spaces');
  if (token.length < MIN_TOKEN_LENGTH && !LOOPBACK.test(listen.host)) {
    throw new SettingsError(
      `beyond loopback, the token needs ${MIN_TOKEN_LENGTH} characters or more; ${advice}`,
    );
  }
  const wanted = Buffer.from(token);
  return (header = '') => {
    const given = Buffer.from(/^bearer +(.*)/i.exec(header)?.[1] ?? '');
    return given.length === wanted.length && timingSafeEqual(given, wanted);
  };
}

export interface Certificate {
  readonly cert: string;
  readonly key: string;
}

export function certificateOf({ tlsCertFile, tlsKeyFile }: ServeFlags): Certificate | undefined {
  if (!tlsCertFile && !tlsKeyFile) return undefined;
  const pair = '--tls-cert-file and --tls-key-file';
  if (!tlsCertFile || !tlsKeyFile) throw new SettingsError(`give both of ${pair}, or neither`);
  const cert = readSecret(tlsCertFile, '--tls-cert-file');
  const key = readSecret(tlsKeyFile, '--tls-key-file');
  try {
    createSecureContext({ cert, key });
  } catch (error) {
    throw new SettingsError(`${pair} must name a matching PEM pair: ${describeError(error)}`);
  }
  return { cert, key };
}
