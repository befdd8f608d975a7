import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { describeError, type Observer, SettingsError } from '@acklast/core';
import { safeMessage } from '@acklast/inbox/runtime';
import { processMetrics, type Watched } from '@acklast/metrics/runtime';
import { type Address, urlOf } from '../settings/host.js';

export interface Monitor {
  readonly url: string;
  readonly observe: Observer;
  close(): void;
}

interface Reply {
  readonly status: number;
  readonly body: string;
  readonly type?: string;
}

/** Serves /healthz, /readyz and /metrics. */
export async function startMonitor({ host, port }: Address, watched: Watched): Promise<Monitor> {
  const { registry, observe } = processMetrics(watched);

  async function answer(path: string | undefined): Promise<Reply> {
    if (path === '/healthz') return { status: 200, body: 'alive\n' };
    if (path === '/metrics')
      return { status: 200, type: registry.contentType, body: await registry.metrics() };
    if (path !== '/readyz') return { status: 404, body: 'try /healthz, /readyz or /metrics\n' };
    const problem = watched.health.problem();
    return { status: problem ? 503 : 200, body: `${problem ?? 'ready'}\n` };
  }

  const server = createServer(async (request, response) => {
    const {
      status,
      body,
      type = 'text/plain; charset=utf-8',
    } = await answer(request.url?.split('?')[0]).catch(
      (error: unknown): Reply => ({ status: 500, body: `${safeMessage(error)}\n` }),
    );
    response.writeHead(status, { 'content-type': type, 'x-content-type-options': 'nosniff' });
    response.end(body);
  });
  await once(server.listen(port, host), 'listening').catch((error: unknown) => {
    throw new SettingsError(`${describeError(error)}; give --listen another address`);
  });

  return {
    url: urlOf('http', { host, port: (server.address() as AddressInfo).port }),
    observe,
    close: () => server.close().closeAllConnections(),
  };
}
