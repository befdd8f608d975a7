// What `npm run test:clusters` runs after the build.
import { fail, step, withServices } from './steps.js';

/** These start servers of their own, and so can have other versions than the shared ones. */
const KITS = ['kafka', 'amqp', 'nats'].map((kind) => `packages/conformance/test/${kind}.test.ts`);

async function check(): Promise<void> {
  await withServices(() => step('vitest', ['run', '--config', 'vitest.clusters.config.ts']));
  await step('vitest', ['run', ...KITS], { ACKLAST_SERVERS_VERSIONS: 'oldest' });
}

await check().catch(fail);
