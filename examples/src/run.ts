// Runs each example on real servers, as a user's own project would, and checks its results.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { databaseOf, INBOX_SCHEMA, migrate } from '@acklast/postgres';
import {
  createDatabase,
  freePort,
  type ServiceUrls,
  services,
  stoppedServices,
  stopServices,
  uniqueName,
  waitFor,
} from '@acklast/servers';
import pg from 'pg';
import { type Context, checks } from './checks.js';
import { createProject, TABLES } from './project.js';

async function runExample(
  program: string,
  check: (context: Context) => Promise<string>,
  urls: ServiceUrls,
): Promise<string> {
  const database = await createDatabase();
  const pool = new pg.Pool({ connectionString: database.url });
  await migrate(databaseOf(pool), INBOX_SCHEMA);
  await pool.query(TABLES);
  const port = await freePort();
  const env = {
    ...urls,
    DATABASE_URL: database.url,
    SOURCE: uniqueName('example'),
    PORT: String(port),
    REGISTRY_URL: `http://127.0.0.1:${port}`,
  };
  const child = spawn(process.execPath, [program], { env: { ...process.env, ...env } });
  const exited = once(child, 'exit');
  const printed = text(child.stdout);
  const output = (): Promise<string> => exited.then(() => printed);
  let log = '';
  child.stderr.on('data', (chunk) => {
    log += chunk;
  });

  async function until(condition: () => Promise<boolean>): Promise<void> {
    await waitFor(async () => child.exitCode !== null || condition(), { what: 'its results' });
    assert.equal(child.exitCode, null, 'the example ended early');
  }
  const select = async (query: string): Promise<unknown[][]> =>
    (await pool.query({ text: query, rowMode: 'array' })).rows;

  try {
    const seen = await check({ env, select, until, output });
    child.kill('SIGTERM');
    assert.deepEqual(await exited, [0, null]);
    return seen;
  } catch (error) {
    process.stderr.write(log);
    throw error;
  } finally {
    child.kill('SIGKILL');
    await pool.end();
    await database.drop();
  }
}

const ours = await stoppedServices();
const project = createProject();
try {
  const urls = await services();
  for (const [name, check] of Object.entries(checks)) {
    console.log(`ok  ${name}: ${await runExample(join(project, `${name}.js`), check, urls)}`);
  }
} finally {
  rmSync(project, { recursive: true });
  await stopServices(ours);
}
