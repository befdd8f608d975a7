import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { listParked } from '@acklast/postgres';
import { expect, onTestFinished, test } from 'vitest';
import { follow, press, textOf, visit } from '../browser.js';
import { openConsole, order } from '../support.js';

test("the link's token leaves the address, and the page asks when it has none", async () => {
  const { link, url, token } = await openConsole();
  const linked = await visit(link);
  await textOf(linked, '#stock tbody').toContain('mug');
  expect(linked.url()).not.toContain(token);

  const page = await visit(`${url}#sku=mug`);
  await page.getByLabel('Token').fill('not-the-tökén');
  await press(page, '#sign-in', 'Open');
  await page.getByText('That token is wrong').waitFor();
  await page.getByLabel('Token').fill(`${token} `);
  await press(page, '#sign-in', 'Open');
  await textOf(page, '#detail').toContain('Available 100');
});

test('markup in names and messages stays text', async () => {
  const { link, stock, settle } = await openConsole();
  const markup = '<b id="x">a&amp;#b</b>';
  await stock([markup]);
  await settle([order(markup, 1, markup), order(markup, 1, `${markup}\u202e`)]);
  const page = await visit(link);

  await follow(page, '#stock', markup);
  await follow(page, '#detail', markup);
  await textOf(page, '#detail-kind').toBe('Event');
  await textOf(page, '#detail-title').toBe(markup);
  await follow(page, '#parked', '#1');
  await textOf(page, '#detail .payload').toContain('</b>\\u202e');
  expect(await page.locator('body').innerText()).not.toContain('\u202e');
  expect(await page.locator('#x').count()).toBe(0);
});

test('a page from another origin cannot read, act or frame', async () => {
  const { url, database, settle } = await openConsole();
  await settle([{ eventId: 'broken' }]);
  const other = createServer((_, response) =>
    response.setHeader('content-type', 'text/html').end(`<iframe src="${url}"></iframe>`),
  );
  await once(other.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void other.close());
  const page = await visit(`http://127.0.0.1:${(other.address() as AddressInfo).port}/`);

  const results = await page.evaluate(async (api) => {
    const post = { method: 'POST', body: '{"ids":[1]}' };
    const calls = await Promise.allSettled([
      fetch(`${api}/parked`),
      fetch(`${api}/discard`, { ...post, headers: { 'content-type': 'application/json' } }),
      fetch(`${api}/discard`, { ...post, mode: 'no-cors' }),
    ]);
    return calls.map(({ status }) => status);
  }, `${url}api`);
  expect(results).toEqual(['rejected', 'rejected', 'rejected']);
  expect(await listParked(database, { limit: 1 })).toHaveLength(1);
  expect(page.frames()[1]?.url()).toMatch(/^chrome-error:/);
});
