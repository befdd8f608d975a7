import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SettingsError } from '@acklast/core';
import {
  type Certificates,
  createCertificates,
  createDatabase,
  freePort,
  type Server,
  service,
  startServer,
} from '@acklast/servers';
import {
  afterAll,
  afterEach,
  beforeAll,
  beforeEach,
  expect,
  onTestFinished,
  test,
  vi,
} from 'vitest';
import { connectDatabase } from '../src/database/connection/connect.js';
import { rows } from '../src/database/session.js';
import { sql } from '../src/database/sql.js';

/** Offers TLS and a Unix socket, and takes plain text too. */
let server: Server;
let plainUrl: string;
let ours: Certificates;
let theirs: Certificates;
let folder: string;

const HBA = `
  local all all trust
  hostssl all trusted all trust
  hostssl all cleartext all password
  hostssl all certified all scram-sha-256 clientcert=verify-ca
  hostnossl all plain all scram-sha-256
  host all postgres all scram-sha-256`;

beforeAll(async () => {
  [ours, theirs, plainUrl] = await Promise.all([
    createCertificates(),
    createCertificates(),
    service('postgres'),
  ]);
  server = await startServer('postgres');
  folder = (await server.exec('pwd')).trim();
  const files = {
    'pg_hba.conf': HBA,
    'data/server.crt': ours.server.cert,
    'data/server.key': ours.server.key,
    'data/ca.crt': ours.ca,
    'data/postgresql.auto.conf': `ssl = on\nssl_ca_file = 'ca.crt'\nunix_socket_directories = '${folder}'`,
  };
  const roles = ['trusted', 'cleartext', 'certified', 'plain'];
  await server.exec(
    'psql',
    server.url,
    ...roles.map((role) => `-cCREATE USER ${role} PASSWORD 'postgres'`),
    `-cCREATE DATABASE "a/b c"`,
  );
  for (const [name, text] of Object.entries(files)) {
    await server.exec('sh', '-ec', 'umask 077; printf "%s\\n" "$1" > "$0"', name, text);
  }
  await server.restart();
});
afterAll(() => server.kill());

let home: string;
beforeEach(() => {
  home = mkdtempSync(join(tmpdir(), 'acklast-home-'));
  vi.stubEnv('HOME', home);
});
afterEach(() => {
  vi.unstubAllEnvs();
  rmSync(home, { recursive: true });
});

/** The session that the settings lead to. */
async function reach(url, { env = {}, ...settings } = {}) {
  for (const [name, value] of Object.entries<string>(env)) vi.stubEnv(name, value);
  const database = connectDatabase({ url, ...settings });
  const [session] = await rows(
    database,
    sql`SELECT ssl, version, current_user AS user, current_database() AS database,
               current_setting('application_name') AS name, current_setting('timezone') AS zone
        FROM pg_stat_ssl WHERE pid = pg_backend_pid()`,
  ).finally(() => database.close());
  return session;
}

async function expectRefusal(reaching, cause) {
  await expect(reaching).rejects.toThrow(cause);
  await expect(reaching).rejects.toThrow(SettingsError);
}

const port = () => new URL(server.url).port;
const as = (user, query = '') => `${server.url.replace('//postgres', `//${user}`)}?${query}`;
/** The server, under a name that its certificate does not have. */
const misnamed = (query) => as('postgres', `host=other.invalid&hostaddr=127.0.0.1&${query}`);

test.each([
  ['', { PGSSLMODE: 'verify-full' }, /support SSL/],
  ['', { PGREQUIRESSL: '1' }, /support SSL/],
  ['sslmode=require', { PGSSLMODE: 'disable' }, /support SSL/],
  ['ssl=true', {}, /support SSL/],
  ['channel_binding=require', {}, /support SSL/],
  ['ssl=1', {}, /ssl in the database URL/],
  ['sslMode=require', {}, /sslMode.*write sslmode/],
  ['sslmode=required', {}, /sslmode in the database URL must be/],
  ['sslmode=', { PGSSLMODE: 'require' }, /sslmode in the database URL must be/],
  ['channel_binding=', { PGCHANNELBINDING: 'require' }, /channel_binding in the database URL/],
  ['gssencmode=require', {}, /gssencmode/],
  ['', { PGREQUIREAUTH: 'scram-sha-256' }, /PGREQUIREAUTH is not supported/],
  ['', { PGSERVICE: 'shop' }, /PGSERVICE/],
  ['schema=public', {}, /the parameter schema/],
  ['sslnegotiation=direct', {}, /sslnegotiation/],
  ['sslrootcert=system&sslmode=require', {}, /verify-full/],
  ['connect_timeout=soon', {}, /connect_timeout/],
  ['options=-c%20no_such_setting%3D1', {}, /no_such_setting/],
])('?%s with %o does not connect to a server without TLS', (query, env, cause) =>
  expectRefusal(reach(`${plainUrl}?${query}`, { env }), cause),
);

test.each([
  ['postgres', '', true],
  ['postgres', 'sslmode=disable', false],
  ['postgres', 'sslmode=allow', false],
  ['postgres', 'sslmode=require', true],
  ['postgres', 'sslmode=no-verify', true],
  ['postgres', 'channel_binding=require', true],
  ['trusted', 'sslmode=allow', true],
  ['plain', 'sslmode=prefer', false],
])('%s with ?%s has TLS: %s', async (user, query, ssl) => {
  expect(await reach(as(user, query))).toMatchObject({ ssl });
});

test('more first uses than the pool has slots all fall back to plain text', async () => {
  const database = connectDatabase({ url: plainUrl, poolSize: 1 });
  onTestFinished(() => database.close());
  const uses = [1, 2, 3].map((n) => database.withConnection(async () => n));
  expect(await Promise.all(uses)).toEqual([1, 2, 3]);
});

test.each(['', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'])(
  'a CA is used under sslmode=%s, however it is given',
  async (mode) => {
    const query = mode && `sslmode=${mode}`;
    const ways = (url, { ca, caFile }) => [
      () => reach(`${url}?${query}&sslrootcert=${caFile}`),
      () => reach(`${url}?${query}`, { tls: { ca } }),
      () => reach(`${url}?${query}`, { env: { PGSSLROOTCERT: caFile } }),
    ];
    for (const way of ways(server.url, ours)) expect(await way()).toMatchObject({ ssl: true });
    for (const way of ways(server.url, theirs)) await expectRefusal(way(), /certificate/);
    for (const way of ways(plainUrl, ours)) await expectRefusal(way(), /support SSL/);
  },
);

test.each(['disable', 'no-verify'])('a CA is refused under sslmode=%s', async (mode) => {
  const url = as('postgres', `sslmode=${mode}`);
  await expectRefusal(reach(`${url}&sslrootcert=${ours.caFile}`), /sslrootcert.*unused/);
  await expectRefusal(reach(url, { tls: { ca: ours.ca } }), /unused/);
});

test('the name is checked under verify-full, and for a CA file with no sslmode', async () => {
  const ca = `sslrootcert=${ours.caFile}`;
  expect(await reach(misnamed(`${ca}&sslmode=verify-ca`))).toMatchObject({ ssl: true });
  await expectRefusal(reach(misnamed(`${ca}&sslmode=verify-full`)), /other.invalid/);
  await expectRefusal(reach(misnamed(''), { tls: { ca: ours.ca } }), /other.invalid/);
});

test.each(['verify-ca', 'verify-full'])('%s with no CA trusts only public ones', (mode) =>
  expectRefusal(reach(as('postgres', `sslmode=${mode}`)), /certificate/),
);

test.each(['sslmode=verify-full&ssl=true', 'ssl=true&sslmode=verify-full'])(
  '?%s checks the certificate',
  (query) => expectRefusal(reach(as('postgres', query)), /certificate/),
);

test("libpq's own files are found in the home folder", async () => {
  const usual = (name) => join(home, '.postgresql', name);
  mkdirSync(usual(''));
  copyFileSync(ours.certFile, usual('postgresql.crt'));
  copyFileSync(ours.keyFile, usual('postgresql.key'));
  writeFileSync(join(home, '.pgpass'), '*:*:*:certified:postgres\n', { mode: 0o600 });
  const url = `postgres://certified@127.0.0.1:${port()}/postgres?sslmode=require`;
  expect(await reach(url)).toMatchObject({ user: 'certified' });
  await expectRefusal(reach(`${url}&sslcertmode=disable`), /client certificate/);
  copyFileSync(theirs.caFile, usual('root.crt'));
  await expectRefusal(reach(url), /certificate/);
});

test.each(['trusted', 'cleartext'])('channel_binding=require refuses the login of %s', (user) =>
  expectRefusal(reach(as(user, 'channel_binding=require')), /channel_binding is required/),
);

test('the query outranks the body of the URL, which outranks the variables', async () => {
  const other = await createDatabase();
  onTestFinished(() => other.drop());
  const database = new URL(other.url).pathname.slice(1);
  const env = { PGDATABASE: 'template1', PGUSER: 'nobody', PGAPPNAME: 'from-env' };
  expect(await reach(`${plainUrl}?dbname=${database}`, { env })).toMatchObject({
    database,
    user: 'postgres',
    name: 'from-env',
  });
  expect(await reach(as('nobody', 'user=plain'))).toMatchObject({ user: 'plain' });
});

test('the variables can say everything', async () => {
  const env = {
    PGHOST: '127.0.0.1,localhost',
    PGPORT: `${await freePort()},${port()}`,
    PGUSER: 'postgres',
    PGPASSWORD: 'postgres',
    PGDATABASE: 'template1',
    PGTZ: 'Asia/Tokyo',
    PGSSLMAXPROTOCOLVERSION: 'TLSv1.2',
  };
  expect(await reach('postgresql://', { env })).toMatchObject({
    database: 'template1',
    zone: 'Asia/Tokyo',
    version: 'TLSv1.2',
  });
});

test('escapes are decoded, and a + is no space', async () => {
  const url = `postgres://postgres:p%6Fstgres@:${port()}/a%2Fb%20c?host=127.0.0.1&application_name=a+b%26`;
  expect(await reach(url)).toMatchObject({ database: 'a/b c', name: 'a+b&' });
});

test('a Unix socket is reached in both spellings, without TLS', async () => {
  for (const url of [
    `postgres://postgres@${encodeURIComponent(folder)}:${port()}/postgres?sslmode=require`,
    `postgres://postgres@/postgres?host=${folder}&port=${port()}`,
  ]) {
    expect(await reach(url)).toMatchObject({ ssl: false });
  }
});

test.each([
  ...['hunter2/x', 'hunter2?x=y', 'hunter2#', 'hunter2%', '1/hunter2', '1?hunter2=x'].map(
    (password) => `me:${password}@127.0.0.1/shop`,
  ),
  'me:a@b?hunter2=x@127.0.0.1/shop',
  'me@127.0.0.1/shop?password=a&hunter2=x',
])('the unescaped password in %s is refused and not quoted', (rest) => {
  const connect = () => connectDatabase({ url: `postgres://${rest}` });
  expect(connect).toThrow(SettingsError);
  expect(connect).not.toThrow('hunter2');
});
