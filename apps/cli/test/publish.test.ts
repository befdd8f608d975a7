import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { service, uniqueName, waitFor } from '@acklast/servers';
import { expect, test } from 'vitest';
import { jsonLines, shop, start, tempFolder } from './support.js';

const order = (eventId: string, units = 1) => ({ eventId, sku: 'mug', units });

test.each(['kafka', 'nats'] as const)(
  'on %s, events are keyed, and a reused ID reaches the ledger',
  async (broker) => {
    const env = { BROKER_URL: await service(broker), ACKLAST_SOURCE: uniqueName('orders') };
    const { ok, json } = await shop(env);
    await ok('stock import -', 'sku,units\nmug,10');
    const events = jsonLines([order('a'), order('a'), order('a', 5), order('b', 2)]);
    expect(await json('publish -', events)).toEqual({ published: 4, flawed: 0 });
    await ok('consume --until-idle');
    expect(await json('status')).toMatchObject([{ parked: 1 }]);
    expect(await json('stock list')).toMatchObject([{ onHand: 7 }]);
  },
);

test('lines are sent byte for byte and in order, and the flawed ones are named', async () => {
  const folder = await tempFolder();
  const [input, log] = [join(folder, 'in.jsonl'), join(folder, 'log.jsonl')];
  const good = Array.from({ length: 30_000 }, (_, index) => JSON.stringify(order(`o-${index}`)));
  const lines = ['{"eventId":"\xff"}', ...good, `"${'x'.repeat(2 ** 20)}"`, '{"eventId":"last"}'];
  await writeFile(input, `\xef\xbb\xbf\r\n \r\n${lines.join('\r\n')}`, 'latin1');

  const { code, stdout, stderr } = await start(['publish', input, '--broker', `file:${log}`]).ended;
  expect({ code, stdout }).toEqual({
    code: 0,
    stdout: `Published 30,003 messages to file:${log}.\n`,
  });
  expect(stderr).toContain('line 3: will be parked as invalid: not UTF-8');
  expect(stderr).toContain('line 30004: will be parked as too_large');
  expect(stderr).toContain('line 30005: will be parked as invalid');
  expect(stderr).toContain('Sent 3 lines that the ledger will park');
  expect((await readFile(log, 'latin1')) === `${lines.join('\n')}\n`).toBe(true);

  const again = await start(['publish', log, '--broker', `file:${log}`, '--json']).ended;
  expect(JSON.parse(again.stdout)).toEqual({ published: 30_003, flawed: 3 });
});

test('a slow pipe is sent as it comes, and a failure says how far it got', async () => {
  const log = join(await tempFolder(), 'log.jsonl');
  await writeFile(log, '');
  const { child, ended } = start(['publish', '-', '--broker', `file:${log}`, '--no-create']);
  child.stdin.write(jsonLines([order('a'), '', order('b')]));
  await waitFor(async () => (await readFile(log, 'utf8')).includes('"b"'));
  await rm(log);
  child.stdin.write(jsonLines([order('c')]));
  expect(await ended).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/does not exist.*confirmed up to line 3; later lines may/),
  });
});

test.each([
  ['UTF-16', Buffer.from('\ufeff{}', 'utf16le'), 'must be UTF-8'],
  ['an endless line', Buffer.alloc(17 * 2 ** 20, 'x'), 'line 1 is over 16 MiB'],
])('%s is refused', async (_, input, message) => {
  const log = join(await tempFolder(), 'log.jsonl');
  const { child, ended } = start(['publish', '-', '--broker', `file:${log}`]);
  child.stdin.end(input);
  expect(await ended).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
  expect(await readFile(log, 'utf8')).toBe('');
});
