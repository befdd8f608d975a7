import { existsSync, mkdirSync, statSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { lock } from 'proper-lockfile';
import { progress } from './support.js';

/**
 * A path in the folder that holds installed servers and their data. It is not under the home
 * folder because PostgreSQL, started by root, runs as a user who cannot read root's home.
 */
export function cachePath(...names: string[]): string {
  const uid = process.getuid?.();
  const root = process.env.ACKLAST_SERVERS_CACHE ?? `/var/tmp/acklast-servers-${uid}`;
  mkdirSync(root, { recursive: true, mode: 0o755 });
  if (statSync(root).uid !== uid) {
    throw new Error(
      `${root} belongs to another user: set ACKLAST_SERVERS_CACHE to your own folder`,
    );
  }
  return join(root, ...names);
}

/** Runs the work while no other process on this machine runs work of the same name. */
export async function exclusively<T>(name: string, work: () => Promise<T>): Promise<T> {
  const release = await lock(cachePath(name), {
    realpath: false,
    stale: 60_000,
    retries: { retries: 7200, factor: 1, minTimeout: 250 },
  });
  try {
    return await work();
  } finally {
    await release();
  }
}

/** Returns the named folder of the cache, filling it first unless an earlier run finished that. */
export async function installOnce(
  name: string,
  install: (dir: string) => Promise<unknown>,
): Promise<string> {
  const dir = cachePath(name);
  const marker = join(dir, '.installed');
  if (existsSync(marker)) return dir;
  await exclusively(name, async () => {
    if (existsSync(marker)) return;
    progress(`Installing ${name} into ${dir}`);
    await rm(dir, { recursive: true, force: true });
    await install(dir);
    await writeFile(marker, '');
  });
  return dir;
}
