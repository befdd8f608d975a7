import pg from 'pg';
import { service } from './services.js';
import { uniqueName } from './support.js';

async function execute(url: string, statement: string): Promise<void> {
  const client = new pg.Client(url);
  await client.connect();
  try {
    await client.query(statement);
  } finally {
    await client.end();
  }
}

/** Creates an empty database, on the shared server unless given another's URL. */
export async function createDatabase(
  serverUrl?: string,
): Promise<{ url: string; drop(): Promise<void> }> {
  const adminUrl = serverUrl ?? (await service('postgres'));
  const name = uniqueName('acklast_test');
  await execute(adminUrl, `CREATE DATABASE ${name}`);
  const url = new URL(adminUrl);
  url.pathname = name;
  return {
    url: url.href,
    drop: () => execute(adminUrl, `DROP DATABASE IF EXISTS ${name} WITH (FORCE)`),
  };
}
