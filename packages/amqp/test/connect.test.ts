import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { SettingsError } from '@acklast/core';
import { freePort, managementUrl, uniqueName, versions } from '@acklast/servers';
import { expect, onTestFinished, test } from 'vitest';
import { amqpPublisher, amqpSource } from '../src/index.js';
import { expectRefusal, manage, newQueue, proxyTo, publish, subscribe } from './support.js';

test.each([
  'heartbeat=5',
  'cacertfile=/etc/ca.pem&verify=verify_peer',
  'ssl=true',
  'auth_mechanism=amqplain',
  'auth_mechanism=external&password=hunter2',
  'hunter2=@127.0.0.1',
])('?%s in the URL is refused, and not quoted', (query) => {
  for (const make of [amqpSource, amqpPublisher]) {
    const attempt = () => make({ url: `amqps://127.0.0.1?${query}`, name: 'q' });
    expect(attempt).toThrow(SettingsError);
    expect(attempt).toThrow('only the parameter auth_mechanism');
    expect(attempt).not.toThrow('hunter2');
  }
});

test('a login by certificate is refused without TLS', () => {
  const settings = { url: 'amqp://127.0.0.1?auth_mechanism=EXTERNAL', name: 'q' };
  expect(() => amqpSource(settings)).toThrow('needs TLS');
  expect(() => amqpSource({ ...settings, tls: {} })).not.toThrow();
});

test('the next host is tried, and none answering is worth another try', async () => {
  const { settings, url } = await newQueue();
  const { host } = new URL(url);
  const dead = `127.0.0.1:${await freePort()}`;
  await subscribe({ ...settings, url: url.replace(host, `${dead},${host}`) });

  const error = await subscribe({ ...settings, url: url.replace(host, dead) }).catch((e) => e);
  expect(error.message).toContain('ECONNREFUSED');
  expect(error).not.toBeInstanceOf(SettingsError);
});

test('a frozen host is not waited out before the next is tried', async () => {
  const { settings, url } = await newQueue();
  const events: string[] = [];
  const frozen = createServer((socket) => socket.resume().on('end', () => events.push('given up')));
  await once(frozen.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void frozen.close());
  const next = new URL((await proxyTo(url, () => events.push('next tried'))).url).host;
  const hosts = `127.0.0.1:${(frozen.address() as AddressInfo).port},${next}`;

  await subscribe({ ...settings, url: url.replace(new URL(url).host, hosts) });
  await expect.poll(() => events, { timeout: 30_000 }).toContain('given up');
  expect(events[0]).toBe('next tried');
});

test('a new connection begins with the host after the last one', async () => {
  const { settings, url } = await newQueue();
  const used: string[] = [];
  const proxies = ['first', 'second'].map((which) => proxyTo(url, () => used.push(which)));
  const hosts = (await Promise.all(proxies)).map((proxy) => new URL(proxy.url).host);
  const source = amqpSource({ ...settings, url: url.replace(new URL(url).host, hosts.join()) });
  async function visit() {
    used.length = 0;
    await (await source.open({ defaultGroup: 'ledger', warn: () => {} })).close();
    return used[0];
  }
  expect([await visit(), await visit()]).toEqual(['first', 'second']);
});

test('a server before 3.13 is refused by name', async () => {
  const { settings, url } = await newQueue();
  const old = '3.9.1'.padEnd(versions.amqp.length, '0');
  const proxy = await proxyTo(url, (bytes) => {
    if (bytes.includes(versions.amqp)) bytes.write(old, bytes.indexOf(versions.amqp));
  });
  await expectRefusal(subscribe({ ...settings, url: proxy.url }), `RabbitMQ ${old} is too old`);
  await expectRefusal(publish({ ...settings, url: proxy.url }, []), `RabbitMQ ${old} is too old`);
});

test('a server that takes configure to count a queue refuses a reader at the start', async () => {
  const { settings, url, name } = await newQueue();
  await publish(settings, []);
  const [api, user] = [await managementUrl(), uniqueName('reader')];
  await manage(api, 'PUT', `users/${user}`, { password: 'secret', tags: '' });
  onTestFinished(() => manage(api, 'DELETE', `users/${user}`));
  await manage(api, 'PUT', `permissions/%2F/${user}`, { configure: '^$', read: name, write: '^$' });

  // Without its passive bit, a queue.declare needs what a passive one needs on 4.2.6 and 4.3.0.
  const declare = Buffer.concat([Buffer.of(0, 50, 0, 10, 0, 0, name.length), Buffer.from(name)]);
  const proxy = await proxyTo(url.replace(/\/\/.*@/, `//${user}:secret@`), (bytes) => {
    if (bytes.includes(declare)) bytes[bytes.indexOf(declare) + declare.length] = 0;
  });
  const reader = { ...settings, url: proxy.url, trustSource: true };
  await expectRefusal(subscribe(reader), 'on 4.2.6 and 4.3.0 configure');
});
