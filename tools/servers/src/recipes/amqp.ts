import { certificateFiles, urlFor } from '../security.js';
import { freePort, loopback } from '../support.js';
import type { Plan, PlanOptions, Security, Site } from '../types.js';
import { configFile } from './config.js';

async function environment(dir: string): Promise<Record<string, string>> {
  const loopbackOnly = '-kernel inet_dist_use_interface {127,0,0,1}';
  const noBusyWaiting = '+sbwt none +sbwtdcpu none +sbwtdio none';
  return {
    HOME: dir,
    ERL_EPMD_ADDRESS: loopback,
    ERL_EPMD_PORT: String(await freePort()),
    RABBITMQ_DIST_PORT: String(await freePort()),
    RABBITMQ_NODENAME: 'rabbit@localhost',
    RABBITMQ_CONFIG_FILE: `${dir}/rabbitmq.conf`,
    RABBITMQ_ADVANCED_CONFIG_FILE: `${dir}/advanced.config`,
    RABBITMQ_ENABLED_PLUGINS_FILE: `${dir}/enabled_plugins`,
    RABBITMQ_MNESIA_BASE: `${dir}/data`,
    RABBITMQ_LOG_BASE: `${dir}/log`,
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: `${noBusyWaiting} ${loopbackOnly}`,
    RABBITMQ_CTL_ERL_ARGS: `${noBusyWaiting} ${loopbackOnly}`,
  };
}

const virtualHost = 'shop';

function secureSettings({ dir, bindAddress }: Site, port: number): Record<string, string> {
  return {
    'listeners.tcp': 'none',
    'listeners.ssl.default': `${bindAddress}:${port}`,
    'ssl_options.cacertfile': `${dir}/ca.pem`,
    'ssl_options.certfile': `${dir}/server.pem`,
    'ssl_options.keyfile': `${dir}/server.key`,
    'ssl_options.verify': 'verify_peer',
    'ssl_options.fail_if_no_peer_cert': 'true',
    'definitions.import_backend': 'local_filesystem',
    'definitions.local.path': `${dir}/definitions.json`,
  };
}

function secureFiles(security: Security): Record<string, string> {
  const { admin, restricted } = security;
  const access = { vhost: virtualHost, read: '.*', write: '.*' };
  const definitions = {
    vhosts: [{ name: virtualHost }],
    users: [
      { name: admin.username, password: admin.password, tags: ['administrator'] },
      { name: restricted.username, password: restricted.password, tags: [] },
    ],
    permissions: [
      { ...access, user: admin.username, configure: '.*' },
      { ...access, user: restricted.username, configure: '^$' },
    ],
  };
  return { ...certificateFiles(security), 'definitions.json': JSON.stringify(definitions) };
}

export async function amqp(site: Site, { config, security }: PlanOptions): Promise<Plan> {
  const port = await freePort();
  const managementPort = await freePort();
  const settings = {
    'management.tcp.ip': site.bindAddress,
    'management.tcp.port': managementPort,
    'distribution.listener.interface': loopback,
    'loopback_users.guest': false,
    'log.console': true,
    'log.file': false,
    collect_statistics_interval: 500,
  };
  const listener = security
    ? secureSettings(site, port)
    : { 'listeners.tcp.default': `${site.bindAddress}:${port}` };
  const admin = security?.admin ?? { username: 'guest', password: 'guest' };
  const url = security
    ? `amqps://${loopback}:${port}/${virtualHost}`
    : `amqp://${loopback}:${port}`;
  return {
    url: urlFor(url, admin),
    managementUrl: `http://${admin.username}:${admin.password}@${loopback}:${managementPort}`,
    ports: [port, managementPort],
    files: {
      'rabbitmq.conf': configFile([settings, listener, config]),
      // A quorum queue reports its counts to the HTTP API once per tick, by default every 5 s.
      'advanced.config': '[{rabbit, [{quorum_tick_interval, 500}]}].\n',
      enabled_plugins: '[rabbitmq_management].\n',
      ...(security && secureFiles(security)),
    },
    env: await environment(site.dir),
    // Left to RabbitMQ, epmd would become a daemon and outlive it.
    script: 'epmd & exec rabbitmq-server',
    readyText: 'Server startup complete',
    stopSignal: 'SIGTERM',
  };
}
