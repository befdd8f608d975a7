// What `npm test` runs after the build. Its arguments go to Vitest.
import { join } from 'node:path';
import { impurities } from './purity.js';
import { fail, step, withServices } from './steps.js';
import { root } from './workspaces.js';

async function check(): Promise<void> {
  await step('biome', ['ci', '--error-on-warnings']);
  await step('knip', ['--no-config-hints']);
  const faults = impurities(join(root, 'packages/core/src'));
  if (faults.length > 0) throw new Error(`packages/core must stay pure:\n${faults.join('\n')}`);
  await withServices(() => step('vitest', ['run', ...process.argv.slice(2)]));
}

await check().catch(fail);
