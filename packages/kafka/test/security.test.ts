import { inspect } from 'node:util';
import type { SourceSettings } from '@acklast/core';
import { createCertificates, startServer, uniqueName } from '@acklast/servers';
import { afterAll, expect, test } from 'vitest';
import { publish, subscribe } from './support.js';

const server = await startServer('kafka', { secure: true });
afterAll(() => server.kill());

const { admin, restricted } = server.users;
const { host } = new URL(server.url);
const tls = { ca: server.tls.ca, cert: server.tls.cert, key: server.tls.key };
const stranger = await createCertificates();

test.each(['plain', 'scram-sha-256', 'scram-sha-512'])(
  'a user with no right to create publishes and consumes over TLS with %s',
  async (mechanism) => {
    const name = uniqueName('secure');
    await publish({ url: admin.url, name, tls }, []);
    const url = `kafkas://${restricted.username}@${host}?sasl=${mechanism}`;
    const settings = { url, name, tls, password: restricted.password };
    await publish(settings, ['hello']);
    const consumer = await subscribe(settings);
    expect(await consumer.settle(1)).toEqual(['hello']);
    expect(await consumer.subscription.backlog()).toBe(0);
    expect(consumer.warnings).toEqual([]);
  },
);

const wrong = `kafka://${admin.username}:not-the-password@${host}`;
test.each<[string, Partial<SourceSettings>, string]>([
  ['a wrong password', { url: wrong }, 'login was refused'],
  ['a wrong SCRAM password', { url: `${wrong}?sasl=scram-sha-512` }, 'login was refused'],
  ['another CA', { tls: { ...tls, ca: stranger.ca } }, 'not trusted'],
  ["the system's roots", { tls: { ...tls, ca: undefined } }, 'not trusted'],
  ['no client certificate', { tls: { ca: tls.ca } }, 'client certificate'],
  [
    "a stranger's certificate",
    { tls: { ca: tls.ca, cert: stranger.cert, key: stranger.key } },
    'client certificate',
  ],
  ['a topic that may not be created', { url: restricted.url }, 'does not exist'],
])('%s is a settings error that holds no password', async (_, change, advice) => {
  const settings = { url: admin.url, name: uniqueName('secure'), tls, ...change };
  for (const attempt of [() => subscribe(settings), () => publish(settings, ['hello'])]) {
    const error = await attempt().catch((thrown) => thrown);
    expect(error).toMatchObject({
      name: 'SettingsError',
      message: expect.stringContaining(advice),
    });
    for (const password of [admin.password, restricted.password, 'not-the-password']) {
      expect(inspect(error, { depth: null })).not.toContain(password);
    }
  }
});

test.each([
  ['TLS', { url: admin.url }],
  ['a login', { url: `kafkas://${host}`, tls }],
])('leaving out %s gets a hint', async (_, settings) => {
  await expect(subscribe({ name: 'orders', ...settings })).rejects.toThrow('expects TLS');
});

test('a silent broker breaks the subscription, and closing does not wait for it', async () => {
  const settings = { url: admin.url, name: uniqueName('silent'), tls };
  await publish(settings, ['one']);
  const [closing, waiting] = [
    await subscribe({ ...settings, group: 'closing' }),
    await subscribe(settings),
  ];
  await waiting.take(1);
  await server.pause();
  const broken = waiting.take(1).catch((error) => error.message);
  const closed = closing.subscription.close().then(() => 'closed');
  expect(await Promise.race([closed, broken])).toBe('closed');
  expect(await broken).toContain('timed out');
  await server.resume();
});
