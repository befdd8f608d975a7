import { type Server, startPgBouncer, startServer } from '@acklast/servers';
import { afterAll } from 'vitest';

/** A server that ends with the test file. */
export async function privateServer(...given: Parameters<typeof startServer>) {
  const server = await startServer(...given);
  afterAll(() => server.kill());
  return server;
}

export const crash = (server: Server) => () => server.kill().then(() => server.start());

export async function postgresHarness() {
  // Autovacuum would flush the log that the synchronous_commit case needs left in memory.
  const server = await privateServer('postgres', { config: { autovacuum: 'off' } });
  return { url: server.url, restart: crash(server), startPooler: startPgBouncer };
}
