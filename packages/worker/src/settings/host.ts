import { isIPv6 } from 'node:net';
import { type Command, InvalidArgumentError, type Option } from 'commander';
import type { BrokerFlags } from './broker.js';
import { type ConnectionFlags, connectionOptions } from './connection.js';
import type { DatabaseFlags } from './database.js';
import { addGroup, plainName, setting } from './options.js';

export interface Address {
  readonly host: string;
  readonly port: number;
}

export function urlOf(scheme: string, { host, port }: Address): string {
  return `${scheme}://${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

/** What every long-running process takes. */
export interface HostFlags extends DatabaseFlags, BrokerFlags, ConnectionFlags<'outcomesBroker'> {
  readonly outcomes?: string | undefined;
  readonly logLevel: string;
}

export function addOutcomeOptions(command: Command): Command {
  return addGroup(command, 'Outcomes:', [
    setting('--outcomes <name>', 'the topic, queue, subject or file for outcome events').argParser(
      plainName,
    ),
    ...connectionOptions('outcomesBroker', 'the broker for outcomes, if not --broker'),
  ]);
}

export function listenOption(description: string): Option {
  return setting('--listen <host:port>', description).argParser(parseAddress);
}

export function logLevelOption(): Option {
  return setting('--log-level <level>', 'the least that is logged')
    .choices(['debug', 'info', 'warn', 'error', 'silent'])
    .default('info');
}

function parseAddress(text: string): Address {
  const [, ipv6, name, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]+)):(\d{1,5})$/i.exec(text) ?? [];
  const host = ipv6 ?? name;
  if (host && Number(port) <= 65_535) return { host, port: Number(port) };
  throw new InvalidArgumentError('Give a host and a port, such as 127.0.0.1:9464.');
}
