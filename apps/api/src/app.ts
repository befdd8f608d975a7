import { MAX_MESSAGE_BYTES, type Observer, StoreError } from '@acklast/core';
import { type Health, safeMessage } from '@acklast/inbox/runtime';
import Fastify, { type FastifyInstance, type FastifyReply } from 'fastify';
import { Histogram, type Registry } from 'prom-client';
import type { Certificate } from './access.js';
import { describeApi } from './openapi.js';
import { Problem, problemOf, STARTING, UNAUTHORIZED } from './problem.js';

export interface AppOptions {
  readonly certificate: Certificate | undefined;
  readonly hasToken: (header: string | undefined) => boolean;
  readonly isOpen: () => boolean;
  readonly health: Health;
  readonly registry: Registry;
  readonly observe: Observer;
}

const OPEN_TO_ALL = new Set<string | undefined>(['/healthz', '/readyz', '/openapi.json']);
/** For a request to arrive whole. */
const ARRIVAL_MS = 30_000;
const MAX_CONNECTIONS = 10_000;

/** The server, with all but the ledger's own routes. */
export function createApp(options: AppOptions): FastifyInstance {
  const { certificate, hasToken, isOpen, health, registry, observe } = options;

  function refuse(error: Error, reply: FastifyReply): void {
    const problem = problemOf(error) ?? new Problem(500, 'internal', "see the server's log");
    if (error instanceof StoreError) observe({ type: 'fault', part: 'database', error });
    if (problem.status === 500)
      observe({
        type: 'warning',
        message: 'a request failed',
        details: { error: safeMessage(error) },
      });
    if (problem.status === 401) reply.header('www-authenticate', 'Bearer');
    if (problem.status === 503) reply.header('retry-after', '1');
    reply.code(problem.status).send({ error: problem.error, detail: problem.message });
  }

  const app = Fastify({
    https: certificate ?? null,
    bodyLimit: MAX_MESSAGE_BYTES,
    requestTimeout: ARRIVAL_MS,
    frameworkErrors: (error, _request, reply) => refuse(error, reply),
  });
  app.setErrorHandler((error: Error, _request, reply) => refuse(error, reply));
  app.setNotFoundHandler(() => {
    throw new Problem(404, 'not_found', 'see /openapi.json');
  });
  app.addHook('onRequest', (request, _reply, done) => {
    if (!hasToken(request.headers.authorization)) {
      return done(OPEN_TO_ALL.has(request.routeOptions.url) ? undefined : UNAUTHORIZED);
    }
    done(!isOpen() && request.routeOptions.url?.startsWith('/v1/') ? STARTING : undefined);
  });

  app.server.maxConnections = MAX_CONNECTIONS;
  // A connection that is busy at the stop would otherwise be kept alive after its answer.
  app.addHook('preClose', async () => {
    app.server.keepAliveTimeout = 1;
  });

  const durations = new Histogram({
    name: 'acklast_http_request_duration_seconds',
    help: 'Time from a request to its answer, by status.',
    labelNames: ['status'],
    buckets: [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5],
    registers: [registry],
  });
  app.addHook('onResponse', (_request, { statusCode: status, elapsedTime }, done) => {
    durations.observe({ status }, elapsedTime / 1000);
    done();
  });

  const description = describeApi();
  app.get('/openapi.json', async () => description);
  app.get('/healthz', async () => 'alive\n');
  app.get('/readyz', async ({ headers }, reply) => {
    const problem = health.problem();
    reply.code(problem ? 503 : 200);
    // The cause can name a host.
    return `${(hasToken(headers.authorization) ? problem : problem?.split(':')[0]) ?? 'ready'}\n`;
  });
  app.get('/metrics', async (_request, reply) => {
    reply.type(registry.contentType);
    return registry.metrics();
  });
  return app;
}
