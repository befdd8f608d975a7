import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type BrokerSettings, parseServerUrl } from '@acklast/core';
import type { Destination } from '@acklast/postgres';
import { brokerKind } from './broker.js';

const FILE = 'file:';
const DEFAULT_PORTS: Readonly<Record<string, number>> = {
  kafka: 9092,
  kafkas: 9092,
  amqp: 5672,
  amqps: 5671,
  nats: 4222,
  tls: 4222,
};

/** What the ledger remembers: no credentials, and for a file its absolute path. */
export function destinationOf(brokerUrl: string, name: string): Destination {
  return brokerKind(brokerUrl) === 'file'
    ? { broker: FILE, name: resolve(name) }
    : { broker: parseServerUrl(brokerUrl, 'the broker URL').publicUrl, name };
}

export function describeDestination({ broker, name }: Destination): string {
  return broker === FILE ? `the file ${name}` : `${name} at ${broker}`;
}

/** The settings that publish to a destination with the login of a broker that it is on. */
export function publisherSettings(
  own: BrokerSettings,
  { broker, name }: Destination,
): BrokerSettings {
  return { ...own, name, url: broker === FILE ? FILE + name : own.url };
}

/** The same kind of broker, with a host in common and the same virtual host. */
export function sameBroker(a: string, b: string): boolean {
  if (brokerKind(a) !== brokerKind(b)) return false;
  if (brokerKind(a) === 'file') return true;
  const addresses = addressesOf(a);
  return addressesOf(b).some((address) => addresses.includes(address));
}

export function sameDestination(a: Destination, b: Destination): boolean {
  return a.name === b.name && sameBroker(a.broker, b.broker);
}

/** Whether a worker on this source would consume what is sent to the destination. */
export function feedsSource(destination: Destination, { url, name }: BrokerSettings): boolean {
  if (!sameBroker(destination.broker, url)) return false;
  if (brokerKind(url) === 'file') return destination.name === resolve(pathOf(url));
  if (brokerKind(url) !== 'nats') return destination.name === name;
  const words = destination.name.split('.');
  const pattern = name.split('.');
  const longEnough = name.endsWith('>')
    ? words.length >= pattern.length
    : words.length === pattern.length;
  return longEnough && pattern.every((word, index) => ['*', '>', words[index]].includes(word));
}

function pathOf(url: string): string {
  return /^file:\/\//i.test(url) ? fileURLToPath(url) : url.slice(FILE.length);
}

function addressesOf(url: string): string[] {
  const { scheme, hosts, path } = parseServerUrl(url, 'the broker URL');
  return hosts.map(({ host, port = DEFAULT_PORTS[scheme] }) => {
    const name = host.toLowerCase().replace(/^(127\.0\.0\.1|::1)$/, 'localhost');
    return `${name}:${port}/${path || '/'}`;
  });
}
