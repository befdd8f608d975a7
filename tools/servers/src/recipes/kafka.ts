import { randomBytes } from 'node:crypto';
import { freePort, loopback } from '../support.js';
import type { Plan, ServerOptions, Site } from '../types.js';
import { configFile } from './config.js';

const singleNode = {
  'process.roles': 'broker,controller',
  'node.id': 1,
  'controller.listener.names': 'CONTROLLER',
  'inter.broker.listener.name': 'INTERNAL',
  'offsets.topic.replication.factor': 1,
  'offsets.topic.num.partitions': 1,
  'transaction.state.log.replication.factor': 1,
  'transaction.state.log.min.isr': 1,
  'transaction.state.log.num.partitions': 1,
  'share.coordinator.state.topic.replication.factor': 1,
  'share.coordinator.state.topic.min.isr': 1,
  'group.initial.rebalance.delay.ms': 0,
  'group.min.session.timeout.ms': 1000,
  'log.cleaner.dedupe.buffer.size': 8 * 2 ** 20,
};

const logging = {
  'appender.out.type': 'Console',
  'appender.out.name': 'out',
  'appender.out.layout.type': 'PatternLayout',
  'appender.out.layout.pattern': '%d %p %m%n',
  'rootLogger.level': 'WARN',
  'rootLogger.appenderRef.out.ref': 'out',
  'logger.ready.name': 'kafka.server.KafkaRaftServer',
  'logger.ready.level': 'INFO',
};

// The quick compiler alone: the broker shares its cores with what is being tested.
const java =
  'java -Xms256m -Xmx1g -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData ' +
  '-Djava.net.preferIPv4Stack=true -Dlog4j2.configurationFile=log4j2.properties';

export async function kafka(site: Site, options: ServerOptions): Promise<Plan> {
  const port = await freePort();
  const controller = `${loopback}:${await freePort()}`;
  const internal = `INTERNAL://${loopback}:${await freePort()}`;
  const settings = {
    'log.dirs': `${site.dir}/data`,
    'controller.quorum.voters': `1@${controller}`,
    listeners: `CLIENT://${site.bindAddress}:${port},${internal},CONTROLLER://${controller}`,
    'advertised.listeners': `CLIENT://${loopback}:${port},${internal}`,
    'listener.security.protocol.map': 'CLIENT:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT',
  };
  const clusterId = `A${randomBytes(16).toString('base64url').slice(1)}`;
  return {
    url: `kafka://${loopback}:${port}`,
    ports: [port],
    files: {
      'server.properties': configFile([singleNode, settings, options.config]),
      'log4j2.properties': configFile([logging]),
    },
    script: `
      [ -d data ] || ${java} kafka.tools.StorageTool format -t ${clusterId} -c server.properties
      exec ${java} kafka.Kafka server.properties`,
    readyText: 'Kafka Server started',
    stopSignal: 'SIGTERM',
  };
}
