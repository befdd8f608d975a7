import { mkdir, readdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import which from 'which';
import { installOnce } from './cache.js';
import { pathWith } from './install.js';
import { ProcessServer } from './process-server.js';
import { freePort, loopback, run } from './support.js';
import type { Plan } from './types.js';

/** Unpacks Debian's package and its libraries. It needs no root and installs no system service. */
async function unpack(dir: string): Promise<void> {
  if (!(await which('apt-get', { nothrow: true }))) {
    throw new Error('Install pgbouncer and put it on the PATH');
  }
  const lists = join(dir, 'lists');
  await mkdir(join(lists, 'partial'), { recursive: true });
  const apt = ['-qq', '-o', `Dir::State::Lists=${lists}`, '-o', `Dir::Cache=${lists}`];
  await run('apt-get', [...apt, 'update']);
  const dependencies = await run('apt-cache', [...apt, 'depends', 'pgbouncer']);
  const libraries = dependencies.match(/(?<=Depends: )lib(event|c-?ares)\S*/g) ?? [];
  await run('apt-get', [...apt, 'download', 'pgbouncer', ...libraries], { cwd: dir });
  for (const file of await readdir(dir)) {
    if (file.endsWith('.deb')) await run('dpkg-deb', ['--extract', file, '.'], { cwd: dir });
  }
}

async function install(): Promise<Record<string, string>> {
  const found = await which('pgbouncer', { nothrow: true });
  if (found) return pathWith(dirname(found));
  const dir = await installOnce('pgbouncer', unpack);
  const libraryDirs = (await readdir(`${dir}/usr/lib`)).map((name) => `${dir}/usr/lib/${name}`);
  return { ...pathWith(`${dir}/usr/sbin`), LD_LIBRARY_PATH: libraryDirs.join(':') };
}

async function plan(databaseUrl: string): Promise<Plan> {
  const database = new URL(databaseUrl);
  const port = await freePort();
  const credentials = [database.username, database.password].map(decodeURIComponent);
  const settings = [
    '[databases]',
    `* = host=${database.hostname} port=${database.port || 5432}`,
    '[pgbouncer]',
    `listen_addr = ${loopback}`,
    `listen_port = ${port}`,
    'unix_socket_dir =',
    'auth_type = scram-sha-256',
    'auth_file = users.txt',
    'pool_mode = transaction',
  ];
  database.host = `${loopback}:${port}`;
  return {
    url: database.href,
    ports: [port],
    files: {
      'pgbouncer.ini': `${settings.join('\n')}\n`,
      'users.txt': `${credentials.map((text) => `"${text.replaceAll('"', '""')}"`).join(' ')}\n`,
    },
    script: 'exec pgbouncer pgbouncer.ini',
    readyText: 'process up',
    stopSignal: 'SIGTERM',
  };
}

/** Puts a PgBouncer in transaction mode, otherwise as it comes, in front of a database. */
export async function startPgBouncer(
  databaseUrl: string,
): Promise<{ url: string; stop(): Promise<void> }> {
  const server = await ProcessServer.launch({
    name: 'pgbouncer',
    env: await install(),
    refusesRoot: true,
    background: false,
    plan: () => plan(databaseUrl),
  });
  return { url: server.plan.url, stop: () => server.kill() };
}
