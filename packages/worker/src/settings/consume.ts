import type { InboxProgram } from '@acklast/inbox/runtime';
import { type Command, InvalidArgumentError } from 'commander';
import { addBrokerOptions, type BrokerFlags } from './broker.js';
import { type ConnectionFlags, connectionOptions } from './connection.js';
import { addDatabaseOptions, type DatabaseFlags } from './database.js';
import { addGroup, plainName, setting, wholeNumber } from './options.js';

export interface Address {
  readonly host: string;
  readonly port: number;
}

export interface ConsumeFlags
  extends DatabaseFlags,
    BrokerFlags,
    ConnectionFlags<'outcomesBroker'> {
  readonly group: string;
  readonly from: 'earliest' | 'latest';
  readonly prefetch?: number | undefined;
  readonly batchSize: number;
  readonly leaseMs?: number | undefined;
  readonly untilIdle?: boolean | undefined;
  readonly outcomes?: string | undefined;
  readonly listen?: Address | undefined;
  readonly logLevel: string;
}

export function addConsumeOptions(command: Command, { defaults, choices }: InboxProgram): Command {
  addBrokerOptions(addDatabaseOptions(command), defaults.source);
  addGroup(command, 'Consuming:', [
    setting('--group <name>', 'the consumer group or durable name')
      .argParser(plainName)
      .default(defaults.group),
    setting('--from <position>', 'where a new group starts')
      .choices(['earliest', 'latest'])
      .default('earliest'),
    ...choices.map(([flag, description, values]) =>
      setting(flag, description).choices(values).default(values[0]),
    ),
    setting(
      '--prefetch <count>',
      'the most unacknowledged messages that this worker holds',
    ).argParser(wholeNumber(1, 1_000_000)),
    setting('--batch-size <count>', 'the most messages in one transaction')
      .argParser(wholeNumber(1, 100_000))
      .default(defaults.batchSize),
    setting('--lease-ms <ms>', 'how long the broker waits for a silent worker').argParser(
      wholeNumber(1000, 3_600_000),
    ),
    setting('--until-idle', 'exit once nothing is unread, unacknowledged or left in the outbox'),
  ]);
  addGroup(command, 'Outcomes:', [
    setting('--outcomes <name>', 'the topic, queue, subject or file for outcome events').argParser(
      plainName,
    ),
    ...connectionOptions('outcomesBroker', "the broker for outcomes, if not the worker's own"),
  ]);
  return addGroup(command, 'Monitoring:', [
    setting('--listen <host:port>', 'serve /healthz, /readyz and /metrics').argParser(parseAddress),
    setting('--log-level <level>', 'the least that is logged')
      .choices(['debug', 'info', 'warn', 'error', 'silent'])
      .default('info'),
  ]);
}

function parseAddress(text: string): Address {
  const [, ipv6, name, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i.exec(text) ?? [];
  const host = ipv6 ?? name;
  if (host && Number(port) <= 65_535) return { host, port: Number(port) };
  throw new InvalidArgumentError('Give a host and a port, such as 127.0.0.1:9464.');
}
