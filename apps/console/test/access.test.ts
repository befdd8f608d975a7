import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { listParked } from '@acklast/postgres';
import { expect, test } from 'vitest';
import { checkSettings } from '../src/access.js';
import { openConsole } from './support.js';

const TOKEN = '0123456789abcdef';
const JSON_TYPE = { 'content-type': 'application/json' };

/** Unlike fetch, this sends the headers that a browser would set by itself. */
async function call(url: string, headers = {}, body?: string) {
  const sent = request(url, { method: body === undefined ? 'GET' : 'POST', headers }).end(body);
  const [response] = await once(sent, 'response');
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

test('only a loopback address goes without a token, and a token is not short', () => {
  for (const host of ['127.0.0.1', 'localhost', '::1']) {
    expect(() => checkSettings(host, undefined)).not.toThrow();
  }
  for (const host of ['0.0.0.0', '::', '', '192.0.2.1', '127.0.0.1.example']) {
    expect(() => checkSettings(host, undefined)).toThrow('needs a token');
    expect(() => checkSettings(host, TOKEN)).not.toThrow();
  }
  expect(() => checkSettings('0.0.0.0', 'short')).toThrow('16 or more');
});

test('without a token, a call under another name or from another site is refused', async () => {
  const { url, settle, database } = await openConsole();
  await settle([{ eventId: 'broken' }]);
  const discard = (headers: object) => call(`${url}api/discard`, headers, '{"id":1}');

  for (const headers of [
    { host: 'shop.example' },
    { host: 'localhost.example:80' },
    { origin: 'http://shop.example' },
    { origin: 'null' },
    { 'sec-fetch-site': 'cross-site' },
    { 'sec-fetch-site': 'same-site' },
  ]) {
    expect((await call(`${url}api/stock`, headers)).status).toBe(403);
    expect((await discard({ ...JSON_TYPE, ...headers })).status).toBe(403);
  }
  expect((await discard({ 'content-type': 'text/plain' })).status).toBe(415);
  expect((await call(`${url}api/discard?id=1`)).status).toBe(404);
  expect(await listParked(database, { limit: 1 })).toHaveLength(1);

  const tunnel = { host: 'localhost:8000', origin: 'http://localhost:8000' };
  expect((await discard({ ...JSON_TYPE, ...tunnel })).body).toBe('{"discarded":true}');
});

test('with a token, every call needs it, under any name', async () => {
  const { url } = await openConsole(TOKEN);
  for (const headers of [{}, { authorization: `Bearer ${TOKEN}0` }]) {
    expect((await call(`${url}api/overview`, headers)).status).toBe(401);
    const action = await call(`${url}api/discard`, { ...JSON_TYPE, ...headers }, '{"id":1}');
    expect(action.status).toBe(401);
  }
  const headers = { host: 'console.example', authorization: `Bearer ${TOKEN}` };
  const { status, body } = await call(`${url}api/overview`, headers);
  expect(status).toBe(200);
  expect(JSON.parse(body).ledger).not.toContain('@');
});

test('bad input is named, and only the page is served', async () => {
  const { url } = await openConsole();
  for (const [path, body, status, message] of [
    ['api/event?id=%00', undefined, 400, 'id contains NUL'],
    ['api/parked?reason=other', undefined, 400, 'reason must be one of'],
    ['api/history?sku=mug&location=default&cursor=x', undefined, 400, 'cursor'],
    ['api/retry', '{"id":1.5}', 400, 'id must be a whole number'],
    ['api/retry', '{', 400, 'JSON object'],
    ['api/retry', ' '.repeat(9000), 413, 'at most'],
    ['server.js', undefined, 404, 'nothing here'],
  ] as const) {
    const answer = await call(url + path, JSON_TYPE, body);
    expect(answer).toMatchObject({ status, body: expect.stringContaining(message) });
  }
  expect((await call(url)).headers['content-security-policy']).toContain("default-src 'none'");
});
