import { randomBytes } from 'node:crypto';
import { createCertificates } from './certificates.js';
import type { Login, Security } from './types.js';

function login(username: string): Login {
  return { username, password: `secret${randomBytes(8).toString('hex')}` };
}

export async function createSecurity(): Promise<Security> {
  return { tls: await createCertificates(), admin: login('admin'), restricted: login('worker') };
}

export function urlFor(url: string, { username, password }: Login): string {
  return Object.assign(new URL(url), { username, password }).href;
}

/** The files that every secure server starts with. */
export function certificateFiles({ tls: { server } }: Security): Record<string, string> {
  return { 'ca.pem': server.ca, 'server.pem': server.cert, 'server.key': server.key };
}
