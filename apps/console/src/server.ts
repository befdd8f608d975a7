import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { describeError, SettingsError, StoreError } from '@acklast/core';
import { checkCaller, checkHost, checkSettings, SECURITY_HEADERS } from './access.js';
import { API, type Database } from './api.js';
import { type Content, loadAssets } from './assets.js';
import { HttpError } from './http-error.js';
import { Input } from './input.js';

export interface ConsoleOptions {
  /** Migrated. Its description is shown on the page. */
  readonly database: Database;
  readonly host: string;
  readonly port: number;
  /** Needed unless `host` is a loopback address. */
  readonly token?: string | undefined;
}

export interface RunningConsole {
  readonly url: string;
  /** Lets the calls in hand finish. */
  close(): Promise<void>;
}

type Call = (database: Database, input: Input) => Promise<unknown>;

const CALLS = new Map<string, Call>(
  Object.entries(API).flatMap(([method, calls]) =>
    Object.entries<Call>(calls).map(([name, call]) => [`${method} /api/${name}`, call] as const),
  ),
);

export async function startConsole(options: ConsoleOptions): Promise<RunningConsole> {
  const { database, host, port, token } = options;
  checkSettings(host, token);
  const assets = await loadAssets();

  async function answer(request: IncomingMessage): Promise<Content> {
    checkHost(request, token);
    const method = request.method === 'HEAD' ? 'GET' : request.method;
    const { pathname, searchParams } = new URL(`http://console${request.url}`);
    const asset = method === 'GET' && assets.get(pathname);
    if (asset) return asset;
    checkCaller(request, token);
    const call = CALLS.get(`${method} ${pathname}`);
    if (!call) throw new HttpError(404, 'there is nothing here');
    const input =
      method === 'GET'
        ? new Input(Object.fromEntries(searchParams))
        : await Input.fromBody(request);
    return asJson(await call(database, input));
  }

  const inHand = new Set<Promise<unknown>>();
  const server = createServer((request, response) => {
    const done = answer(request).then(
      (content) => send(response, 200, content),
      (error: unknown) => send(response, statusOf(error), asJson({ error: describeError(error) })),
    );
    if (request.method === 'POST') inHand.add(done);
    void done.finally(() => inHand.delete(done));
  });
  const name = isIPv6(host) ? `[${host}]` : host;
  await once(server.listen(port, host), 'listening').catch((error: NodeJS.ErrnoException) => {
    throw new SettingsError(
      `cannot listen on ${name}:${port} (${error.code}); choose another host or port`,
    );
  });
  return {
    url: `http://${name}:${(server.address() as AddressInfo).port}/`,
    async close() {
      server.close();
      await Promise.all(inHand);
      server.closeAllConnections();
    },
  };
}

function asJson(value: unknown): Content {
  return { type: 'application/json', body: JSON.stringify(value) };
}

function statusOf(error: unknown): number {
  if (error instanceof HttpError) return error.status;
  if (error instanceof RangeError) return 400;
  return error instanceof StoreError ? 503 : 500;
}

function send(response: ServerResponse, status: number, { type, body }: Content): void {
  response.writeHead(status, { ...SECURITY_HEADERS, 'content-type': `${type}; charset=utf-8` });
  response.end(body);
}
