import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { isIPv4 } from 'node:net';
import { SettingsError } from '@acklast/core';
import { HttpError } from './http-error.js';

const TOKEN = /^[!-~]{16,}$/;

/** On every response: only the console's own files run, and no other site frames or embeds them. */
export const SECURITY_HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join('; '),
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'x-frame-options': 'DENY',
  'referrer-policy': 'same-origin',
  'cache-control': 'no-store',
};

function isLoopback(host: string): boolean {
  return /^(localhost|::1|\[::1\])$/i.test(host) || (isIPv4(host) && host.startsWith('127.'));
}

export function checkSettings(host: string, token: string | undefined): void {
  if (token === undefined && !isLoopback(host)) {
    throw new SettingsError(
      `${host} is not a loopback address, so it needs a token; set ACKLAST_CONSOLE_TOKEN or give --token-file`,
    );
  }
  if (token !== undefined && !TOKEN.test(token)) {
    throw new SettingsError(
      'the token must be 16 or more ASCII characters with no spaces; try `openssl rand -hex 16`',
    );
  }
}

/**
 * A site that points its own name at 127.0.0.1 is same-origin to the browser, and only Host gives
 * it away. It cannot know a token, so with one, any name will do. Any port will, for a tunnel.
 */
export function checkHost({ headers }: IncomingMessage, token: string | undefined): void {
  if (token !== undefined || isLoopback(headers.host?.replace(/:\d+$/, '') ?? '')) return;
  throw new HttpError(403, 'open the console as localhost, or start it with a token');
}

/** Lets a call through only from the console's own page, or from outside a browser. */
export function checkCaller({ headers }: IncomingMessage, token: string | undefined): void {
  const site = headers['sec-fetch-site'] ?? 'none';
  const ownOrigin = headers.origin === undefined || headers.origin === `http://${headers.host}`;
  // Behind a proxy the origin is not the Host, and the token stands in for that check.
  if ((site !== 'none' && site !== 'same-origin') || (!ownOrigin && token === undefined)) {
    throw new HttpError(403, 'another site may not use the console');
  }
  if (token === undefined) return;
  if (!timingSafeEqual(digest(headers.authorization ?? ''), digest(`Bearer ${token}`))) {
    throw new HttpError(401, 'the token is missing or wrong');
  }
}

function digest(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}
