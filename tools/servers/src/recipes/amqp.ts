import { freePort, loopback } from '../support.js';
import type { Plan, ServerOptions, Site } from '../types.js';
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

export async function amqp(site: Site, options: ServerOptions): Promise<Plan> {
  const port = await freePort();
  const managementPort = await freePort();
  const settings = {
    'listeners.tcp.default': `${site.bindAddress}:${port}`,
    'management.tcp.ip': site.bindAddress,
    'management.tcp.port': managementPort,
    'distribution.listener.interface': loopback,
    'loopback_users.guest': false,
    'log.console': true,
    'log.file': false,
    collect_statistics_interval: 500,
  };
  return {
    url: `amqp://guest:guest@${loopback}:${port}`,
    managementUrl: `http://guest:guest@${loopback}:${managementPort}`,
    ports: [port, managementPort],
    files: {
      'rabbitmq.conf': configFile([settings, options.config]),
      // A quorum queue reports its counts to the HTTP API once per tick, by default every 5 s.
      'advanced.config': '[{rabbit, [{quorum_tick_interval, 500}]}].\n',
      enabled_plugins: '[rabbitmq_management].\n',
    },
    env: await environment(site.dir),
    // Left to RabbitMQ, epmd would become a daemon and outlive it.
    script: 'epmd & exec rabbitmq-server',
    readyText: 'Server startup complete',
    stopSignal: 'SIGTERM',
  };
}
