import { certificateFiles, urlFor } from '../security.js';
import { freePort, loopback } from '../support.js';
import type { Plan, PlanOptions, Security, Site } from '../types.js';
import { configFile } from './config.js';

function secureSettings(dir: string, { admin, restricted }: Security): Record<string, string> {
  const forbidden = [
    ...['CREATE', 'UPDATE', 'DELETE', 'PURGE'].map((action) => `$JS.API.STREAM.${action}.>`),
    ...['CREATE', 'DURABLE.CREATE', 'DELETE'].map((action) => `$JS.API.CONSUMER.${action}.>`),
  ];
  return {
    tls: JSON.stringify({
      ca_file: `${dir}/ca.pem`,
      cert_file: `${dir}/server.pem`,
      key_file: `${dir}/server.key`,
      verify: true,
      timeout: 30,
    }),
    authorization: JSON.stringify({
      timeout: 30,
      users: [
        { user: admin.username, password: admin.password },
        {
          user: restricted.username,
          password: restricted.password,
          permissions: { publish: { deny: forbidden } },
        },
      ],
    }),
  };
}

export async function nats(site: Site, { config, security }: PlanOptions): Promise<Plan> {
  const port = await freePort();
  const settings = {
    listen: `"${site.bindAddress}:${port}"`,
    jetstream: `{ store_dir: "${site.dir}/data" }`,
  };
  const secured = security && secureSettings(site.dir, security);
  const url = `nats://${loopback}:${port}`;
  return {
    url: security ? urlFor(url, security.admin) : url,
    ports: [port],
    files: {
      'nats.conf': configFile([settings, secured, config]),
      ...(security && certificateFiles(security)),
    },
    script: 'exec nats-server -c nats.conf',
    readyText: 'Server is ready',
    stopSignal: 'SIGINT',
  };
}
