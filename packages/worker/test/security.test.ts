import { rmSync } from 'node:fs';
import {
  createCertificates,
  createDatabase,
  freePort,
  type SecureServer,
  startServer,
  waitFor,
} from '@acklast/servers';
import { afterAll, beforeAll, expect, type TestContext, test } from 'vitest';
import { folder, launch, publish, read, reserve, shop } from './support.js';

const WRONG = 'not-the-pa55word';
let postgres: SecureServer;

beforeAll(async () => {
  postgres = await startServer('postgres', { secure: true });
});
afterAll(() => postgres.kill());

/** The flags of one user, with no secret on the command line, and a first host that is down. */
async function login(
  context: TestContext,
  flag: string,
  server: SecureServer,
  user: 'admin' | 'restricted',
  path?: string,
) {
  const { username, password, url } = server.users[user];
  const { protocol, host, pathname } = new URL(url);
  const down = `127.0.0.1:${await freePort()}`;
  return [
    [flag, `${protocol}//${username}@${down},${host}${path ?? pathname}`],
    [`${flag}-password-file`, folder(context)('password', `${password}\n`)],
    [`${flag}-ca-file`, server.tls.caFile],
    [`${flag}-cert-file`, server.tls.certFile],
    [`${flag}-key-file`, server.tls.keyFile],
  ].flat();
}

async function expectRefusal(worker: ReturnType<typeof launch>, cause: RegExp) {
  const { code, stdout, stderr } = await worker.exited;
  expect(stderr).toMatch(/^error: .*\n$/);
  expect(stderr).toMatch(cause);
  expect(stdout + stderr).not.toContain(WRONG);
  expect(code).toBe(1);
}

test('PostgreSQL: a wrong password, CA or role stops the start', async (context) => {
  const { url } = await createDatabase(postgres.url);
  const path = new URL(url).pathname;
  const start = (...args: string[]) =>
    launch(context, 'any', [
      '--broker',
      `file:${folder(context)('log')}`,
      '--log-level',
      'debug',
      ...args,
    ]);
  const admin = await login(context, '--database', postgres, 'admin', path);

  const wrongPassword = Object.assign(new URL(url), { password: WRONG }).href;
  await expectRefusal(start('--database', wrongPassword), /password authentication failed/);
  const { caFile } = await createCertificates();
  await expectRefusal(start(...admin, '--database-ca-file', caFile), /certificate.*TLS settings/);
  await expectRefusal(start(...admin.slice(0, 6)), /client certificate/);
  const restricted = await login(context, '--database', postgres, 'restricted', path);
  await expectRefusal(start(...restricted), /acklast migrate/);
});

test.for(['nats', 'amqp', 'kafka'] as const)(
  '%s: a worker that may create nothing runs over TLS, and a wrong password is refused',
  { timeout: 240_000 },
  async (kind, context) => {
    const server = await startServer(kind, { secure: true });
    context.onTestFinished(() => server.kill());
    const { url, tea } = await shop(context, { postgres: postgres.url });
    const database = await login(
      context,
      '--database',
      postgres,
      'restricted',
      new URL(url).pathname,
    );
    const start = (...args: string[]) =>
      launch(context, kind, [...database, '--until-idle', '--outcomes', 'results', ...args]);
    const admin = await login(context, '--broker', server, 'admin');
    const restricted = await login(context, '--broker', server, 'restricted');

    const wrongPassword = folder(context)('wrong', WRONG);
    await expectRefusal(start(...admin, '--broker-password-file', wrongPassword), /password/);
    expect(await start(...admin).exited).toMatchObject({ code: 0, stderr: '' });

    const settings = { url: server.url, tls: server.tls };
    await publish(kind, { ...settings, name: 'stock-reservations' }, [
      reserve('a', 4),
      reserve('a', 4),
    ]);
    // A RabbitMQ user who may not configure a queue cannot check it either.
    if (kind === 'amqp') restricted.push('--trust-source');
    const { code, stdout, stderr } = await start(...restricted, '--no-create').exited;
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    expect(stdout).not.toContain(server.users.restricted.password);
    expect(stdout).not.toContain(postgres.users.restricted.password);
    expect(await tea()).toBe(6);
    expect(await read(kind, { ...settings, name: 'results' }, 1)).toMatchObject([
      { eventId: 'a', outcome: 'applied' },
    ]);
  },
);

test('kafka: an OAuth token is read from its file again for each login', {
  timeout: 240_000,
}, async (context) => {
  const server = await startServer('kafka', { secure: true });
  context.onTestFinished(() => server.kill());
  const { url, tea } = await shop(context);
  const file = folder(context);
  const tokens: string[] = [];
  /** Writes an unsigned JWT, which this broker takes. */
  function issue(seconds: number) {
    const now = Date.now() / 1000;
    const claims = { sub: server.users.admin.username, iat: now - 60, exp: now + seconds };
    const [head, body] = [{ alg: 'none' }, claims].map((part) =>
      Buffer.from(JSON.stringify(part)).toString('base64url'),
    );
    tokens.push(`${head}.${body}.`);
    return file('token', `${tokens.at(-1)}\n`);
  }
  const worker = launch(context, 'kafka', [
    ...(await login(context, '--broker', server, 'admin')),
    ...['--broker', `kafkas://${new URL(server.url).host}?sasl=oauthbearer`],
    ...['--broker-password-file', issue(-30), '--database', url, '--outcomes', 'results'],
  ]);
  const warned = (pattern: RegExp) => waitFor(() => pattern.test(JSON.stringify(worker.logs())));
  const settings = { url: server.url, tls: server.tls };
  async function sell(eventId: string, left: number) {
    await publish('kafka', { ...settings, name: 'stock-reservations' }, [reserve(eventId)]);
    await waitFor(async () => (await tea()) === left);
  }

  await warned(/login was refused/);
  const issuer = setInterval(() => issue(6), 1000);
  context.onTestFinished(() => clearInterval(issuer));
  await sell('a', 9);
  clearInterval(issuer);
  rmSync(file('token'));
  await warned(/--broker-password-file names \(ENOENT\)/);
  issue(600);
  await sell('b', 8);
  expect(await read('kafka', { ...settings, name: 'results' }, 2)).toHaveLength(2);

  const { code, stdout, stderr } = await worker.stop();
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  for (const token of tokens) expect(stdout).not.toContain(token);
});
