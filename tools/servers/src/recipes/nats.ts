import { freePort, loopback } from '../support.js';
import type { Plan, ServerOptions, Site } from '../types.js';
import { configFile } from './config.js';

export async function nats(site: Site, options: ServerOptions): Promise<Plan> {
  const port = await freePort();
  const settings = {
    listen: `"${site.bindAddress}:${port}"`,
    jetstream: `{ store_dir: "${site.dir}/data" }`,
  };
  return {
    url: `nats://${loopback}:${port}`,
    ports: [port],
    files: { 'nats.conf': configFile([settings, options.config]) },
    script: 'exec nats-server -c nats.conf',
    readyText: 'Server is ready',
    stopSignal: 'SIGINT',
  };
}
