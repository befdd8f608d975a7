import { spawn } from 'node:child_process';
import { mkdtemp } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { cachePath } from './cache.js';

export interface TemporaryDir {
  dir: string;
  /** Names the process group to kill before the folder goes, or none. */
  watch(pid: number | undefined): void;
}

// The pipe closes however this process ends, SIGKILL included, which no exit handler sees.
const script = `
  while read -r line; do pid=$line; done
  [ -z "$pid" ] || { kill -s KILL -- $(pgrep -P "$pid") "-$pid"; sleep 1; }
  rm -rf "$0"`;

export function createDir(name: string): Promise<string> {
  return mkdtemp(cachePath(`run-${name}-`));
}

/** A folder that is deleted when this process ends. */
export async function temporaryDir(name: string): Promise<TemporaryDir> {
  const dir = await createDir(name);
  const watchdog = spawn('sh', ['-c', script, dir], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  watchdog.unref();
  const pipe = (watchdog.stdin as Socket).unref();
  return { dir, watch: (pid) => pipe.write(`${pid ?? ''}\n`) };
}
