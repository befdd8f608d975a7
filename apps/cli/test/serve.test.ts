import { readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { connectDatabase } from '@acklast/postgres';
import { freePort, waitFor } from '@acklast/servers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { playCrash } from '../dist/demo/crash.js';
import { shop, start, tempFolder } from './support.js';

function consoleUrl({ child, output }: ReturnType<typeof start>) {
  return waitFor(
    () => {
      if (child.exitCode !== null) throw new Error(output.stderr);
      return /The console is at (\S+)/.exec(output.stdout)?.[1];
    },
    { timeoutMs: 200_000 },
  );
}

test('the demo survives its crash, adds up, and leaves nothing behind', async () => {
  const TMPDIR = await tempFolder();
  const DATABASE_URL = `postgres://127.0.0.1:${await freePort()}/never-used`;
  const { code, stdout, stderr } = await start(['demo'], { TMPDIR, DATABASE_URL }).ended;
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toMatch(/killed with SIGKILL.*: [1-9][\d,]* will be delivered again/s);
  expect(stdout).toMatch(/Orders refused: sold out +([1-9]\d*) +\1 +ok/);
  expect(stdout).toContain('The audit is clean');
  expect(await readdir(TMPDIR)).toEqual([]);
}, 240_000);

test('the demo fails on a ledger that does not add up', async () => {
  const { ok, url, env } = await shop();
  await ok('stock import -', 'sku,units\nmilk-jug,2999');
  const database = connectDatabase({ url });
  onTestFinished(() => database.close());
  const quiet = vi.spyOn(process.stdout, 'write').mockImplementation((_, done) => {
    (done as () => void)();
    return true;
  });
  onTestFinished(() => quiet.mockRestore());
  const stage = { database, databaseUrl: url, brokerUrl: env.BROKER_URL, outcomesUrl: '' };
  await expect(playCrash(stage)).rejects.toThrow('does not add up');
  expect(quiet.mock.calls.join()).toMatch(/milk-jug +1748 +1749 +WRONG/);
});

test('demo --console serves the page under live load, until Ctrl-C', async () => {
  const TMPDIR = await tempFolder();
  const demo = start(['demo', '--console'], { TMPDIR });
  const [url, token] = (await consoleUrl(demo)).split('#token=');
  const headers = { authorization: `Bearer ${token}` };
  expect(await (await fetch(url)).text()).toContain('<title>acklast console');
  await waitFor(async () => {
    const { records } = await (await fetch(`${url}api/event?id=hold-3`, { headers })).json();
    return records[0]?.outcome === 'applied';
  });
  demo.child.kill('SIGINT');
  // The worker shares the demo's standard error, so this also waits for it to have gone.
  expect(await demo.ended).toMatchObject({ code: 130, stderr: '' });
  expect(await readdir(TMPDIR)).toEqual([]);
}, 240_000);

test('the console takes its token from a file, and stops on SIGTERM', async () => {
  const { ok, env, folder } = await shop();
  await ok('migrate');
  const [file, token] = [join(folder, 'token'), '0123456789abcdef'];
  await writeFile(file, `${token}\n`);
  const server = start(['console', '--port', '0', '--token-file', file], env);
  const url = await consoleUrl(server);
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  expect((await fetch(`${url}api/stock`)).status).toBe(401);
  const headers = { authorization: `Bearer ${token}` };
  expect((await fetch(`${url}api/stock`, { headers })).status).toBe(200);
  server.child.kill('SIGTERM');
  expect(await server.ended).toMatchObject({ code: 0, stderr: '' });
});
