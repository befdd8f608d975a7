import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { STOCK, showEvent } from '@acklast/ledger/runtime';
import { listParked, setDestination } from '@acklast/postgres';
import { chromium } from '@acklast/servers';
import { type Browser, type Page, chromium as playwright } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { openConsole, order } from './support.js';

const timeout = 60_000;
let browser: Browser;

beforeAll(async () => {
  browser = await playwright.launch(await chromium());
}, 600_000);
afterAll(() => browser?.close());

/** Opens a page, and fails the test if a script on it throws. */
async function visit(url: string) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  page.setDefaultTimeout(timeout);
  const errors: Error[] = [];
  page.on('pageerror', (error) => errors.push(error));
  page.on('dialog', (dialog) => dialog.accept());
  onTestFinished(async () => {
    await page.close();
    expect(errors).toEqual([]);
  });
  await page.goto(url);
  return page;
}

const textOf = (page: Page, selector: string) =>
  expect.poll(() => page.locator(selector).innerText(), { timeout });
const press = (page: Page, scope: string, name: string) =>
  page.locator(scope).getByRole('button', { name }).click();

async function lookUp(page: Page, eventId: string) {
  await page.getByLabel('Event ID', { exact: true }).fill(eventId);
  await press(page, '#lookup', 'Look up');
}

test('the overview follows the ledger, and says when the database is away', async () => {
  const { url, database, settle, drop } = await openConsole();
  await setDestination(database, STOCK, { broker: 'file:', name: '/outcomes.jsonl' });
  const page = await visit(url);
  await textOf(page, '#outbox-note').toBe('all sent');
  await page.getByLabel('Time range').selectOption('3 minutes');

  await settle(Array.from({ length: 70 }, (_, index) => order(`order-${index}`)));
  await textOf(page, '#outbox-count').toBe('70');
  await textOf(page, '#stock tbody').toMatch(/mug\s+default\s+30\s+0\s+30/);
  await textOf(page, '#y-axis').toMatch(/^80\s/);
  expect(await page.locator('#area-applied').getAttribute('points')).toContain(',12.50');

  await drop();
  await textOf(page, '#outage').toContain('out of date');
  await textOf(page, '#connection').toBe('Offline');
});

test("a search leads to a SKU's history and holds, and on to an event", async () => {
  const { url, stock, settle } = await openConsole();
  await stock(Array.from({ length: 12 }, (_, index) => `cup-${index + 10}`));
  await settle([
    ...Array.from({ length: 12 }, (_, index) => order(`order-${index}`, 2)),
    { ...order('checkout', 5), type: 'hold', holdId: 'cart-7' },
    order('greedy', 500),
  ]);
  const page = await visit(url);
  await press(page, '#stock', 'Next');
  await textOf(page, '#stock tbody').toMatch(/^cup-20.*cup-21.*mug/s);
  await page.getByLabel('Search stock').fill('mu');
  await textOf(page, '#stock tbody').toMatch(/^mug/);

  await page.getByRole('link', { name: 'mug' }).click();
  await textOf(page, '#detail').toMatch(/Available\s+71.*checkout\s+hold \+5\s+76\s+5.*cart-7/s);
  await press(page, '#detail', 'Next');
  await textOf(page, '#detail').toMatch(/import \+100\s+100/);
  await page.getByRole('link', { name: 'order-0' }).click();
  await textOf(page, '#detail').toMatch(/applied.*mug\s+default\s+reserve\s+-2/s);

  await lookUp(page, 'greedy');
  await textOf(page, '#detail').toMatch(/refused\s+Reason\s+insufficient_stock/);
  await lookUp(page, 'unheard-of');
  await textOf(page, '#detail').toContain('Nothing is on record');
});

test('an operator compares a conflict, retries, discards and unblocks', async () => {
  const { url, database, settle } = await openConsole();
  await settle([order('a', 2), order('a', 30), { eventId: 'broken' }]);
  await settle([order('b')], { key: 'wrong' });
  await settle([order('greedy', 500)], { onRefusal: 'wait' });
  const page = await visit(url);
  const openParked = (reason: string) =>
    page.locator('#parked tr', { hasText: reason }).getByRole('link').click();

  await openParked('conflict');
  await textOf(page, '.versions .differs').toMatch(/^units\s+2\s+30\s*$/);
  await page.getByLabel('New event ID').fill('a-2');
  await press(page, '#detail', 'Retry');
  await textOf(page, '#detail .done').toBe('Applied.');

  await openParked('key_mismatch');
  await page.getByLabel('Ignore the key').check();
  await press(page, '#detail', 'Retry');
  await textOf(page, '#stock tbody').toMatch(/mug\s+default\s+67/);

  await openParked('invalid');
  await textOf(page, '#detail .payload').toContain('broken');
  await press(page, '#detail', 'Retry');
  await textOf(page, '#detail .problem').toContain('Still parked as invalid');
  await press(page, '#detail', 'Discard');
  await textOf(page, '#parked').toContain('No parked messages');

  await page.locator('#blockers').getByRole('link', { name: 'greedy' }).click();
  await press(page, '#detail', 'Refuse this event');
  await textOf(page, '#blockers').toBe('');
  expect((await showEvent(database, 'greedy')).records).toMatchObject([{ outcome: 'refused' }]);
});

test('markup in names and messages stays text', async () => {
  const { url, stock, settle } = await openConsole();
  const markup = '<b id="x">a&amp;#b</b>';
  await stock([markup]);
  await settle([order(markup, 1, markup), order(markup, 1, `${markup}\u202e`)]);
  const page = await visit(url);

  await page.locator('#stock').getByRole('link', { name: markup }).click();
  await page.locator('#detail').getByRole('link', { name: markup }).click();
  await textOf(page, '#detail-kind').toBe('Event');
  await textOf(page, '#detail-title').toBe(markup);
  await page.locator('#parked').getByRole('link').click();
  await textOf(page, '#detail .payload').toContain('</b>\\u202e');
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
    const post = { method: 'POST', body: '{"id":1}' };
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

test('the page asks for its token', async () => {
  const token = '0123456789abcdef';
  const page = await visit((await openConsole(token)).url);
  await page.getByLabel('Token').fill('not-the-token');
  await press(page, '#sign-in', 'Open');
  await page.getByText('That token is wrong').waitFor();
  await page.getByLabel('Token').fill(token);
  await press(page, '#sign-in', 'Open');
  await textOf(page, '#stock tbody').toContain('mug');
});
