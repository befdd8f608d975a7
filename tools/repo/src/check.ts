// What `npm test` runs after the build. Its arguments go to Vitest.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { services, stoppedServices, stopServices } from '@acklast/servers';
import { impurities } from './purity.js';
import { root } from './workspaces.js';

// An interrupt ends the step that is running, and this process stays to stop its servers.
const interrupt = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => interrupt.abort());

async function step(tool: string, ...args: string[]): Promise<void> {
  const child = spawn(join(root, 'node_modules/.bin', tool), args, {
    cwd: root,
    stdio: 'inherit',
    signal: interrupt.signal,
  });
  const [code] = await once(child, 'exit');
  if (code !== 0) throw new Error(`${tool} failed`);
}

async function check(): Promise<void> {
  await step('biome', 'ci', '--error-on-warnings');
  await step('knip', '--no-config-hints');
  const faults = impurities(join(root, 'packages/core/src'));
  if (faults.length > 0) throw new Error(`packages/core must stay pure:\n${faults.join('\n')}`);

  const ours = await stoppedServices();
  try {
    await services();
    await step('vitest', 'run', ...process.argv.slice(2));
  } finally {
    await stopServices(ours);
  }
}

await check().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
