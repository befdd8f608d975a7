import { LEDGER_SCHEMA } from '@acklast/ledger/runtime';
import { connectDatabase, distribute } from '@acklast/postgres';
import {
  citusWorkers,
  joinCitus,
  type Server,
  service,
  startPgBouncer,
  startServer,
} from '@acklast/servers';
import { afterAll } from 'vitest';

/** A server that ends with the test file. */
export async function privateServer(...given: Parameters<typeof startServer>) {
  const server = await startServer(...given);
  afterAll(() => server.kill());
  return server;
}

export const crash = (server: Server) => () => server.kill().then(() => server.start());

async function spread(url) {
  const leave = await joinCitus(url);
  const database = connectDatabase({ url });
  await distribute(database, LEDGER_SCHEMA).finally(() => database.close());
  return leave;
}

export async function postgresHarness() {
  if (citusWorkers().length > 0) return { url: await service('postgres'), prepare: spread };
  // Autovacuum would flush the log that the synchronous_commit case needs left in memory.
  const server = await privateServer('postgres', { config: { autovacuum: 'off' } });
  return { url: server.url, restart: crash(server), startPooler: startPgBouncer };
}
