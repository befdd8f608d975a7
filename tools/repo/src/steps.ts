import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { services, stoppedServices, stopServices } from '@acklast/servers';
import { root } from './workspaces.js';

// An interrupt ends the step that is running, and this process stays to stop its servers.
const interrupt = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => interrupt.abort());

/** Runs one of the repository's tools, and rejects if it fails. */
export async function step(
  tool: string,
  args: readonly string[],
  env: NodeJS.ProcessEnv = {},
): Promise<void> {
  const child = spawn(join(root, 'node_modules/.bin', tool), args, {
    cwd: root,
    env: { ...process.env, ...env },
    stdio: 'inherit',
    signal: interrupt.signal,
  });
  const [code] = await once(child, 'exit');
  if (code !== 0) throw new Error(`${tool} failed`);
}

/** Runs `work` with the shared servers up, and stops those that it had to start. */
export async function withServices(work: () => Promise<void>): Promise<void> {
  const ours = await stoppedServices();
  try {
    await services();
    await work();
  } finally {
    await stopServices(ours);
  }
}

export function fail(error: Error): void {
  console.error(error.message);
  process.exitCode = 1;
}
