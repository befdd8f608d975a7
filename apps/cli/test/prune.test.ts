import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { waitFor } from '@acklast/servers';
import { expect, test } from 'vitest';
import { shop, start, tempFolder } from './support.js';

const order = { eventId: 'o-1', sku: 'TEA', units: 2, note: 'for a birthday' };

async function sold() {
  const made = await shop();
  await made.ok('stock import -', 'sku,units\nTEA,5\n');
  await made.settle([order]);
  return made;
}

test('prune adds what it drops to a file, after any half line', async () => {
  const { ok, json, run, settle } = await sold();
  const file = join(await tempFolder(), 'archive.jsonl');
  expect(await ok('prune --before 1h')).toBe('Pruned 0 movements, 0 holds and 0 events.\n');
  const failed = await run(`prune --before now --archive ${join(file, 'no', 'folder')}`);
  expect(failed).toMatchObject({ code: 1, stderr: expect.stringContaining('no such file') });

  await writeFile(file, '{"record":"mov');
  expect(await json(`prune --before now --archive ${file}`)).toEqual({
    movements: 2,
    holds: 0,
    events: 1,
  });
  const [, ...lines] = (await readFile(file, 'utf8')).trimEnd().split('\n');
  expect(lines.map((line) => JSON.parse(line))).toMatchObject([
    { record: 'movement', kind: 'import', onHand: 5 },
    { record: 'movement', eventId: 'o-1', onHandChange: -2, note: order.note },
    { record: 'event', inbox: 'stock', eventId: 'o-1', outcome: 'applied', content: { units: 2 } },
  ]);
  await settle([order]);
  expect(await json('audit')).toMatchObject({ clean: true, applied: 1, movements: 2 });
  expect(await json('events show o-1')).toMatchObject({ outcome: 'applied', parked: [] });
});

test('events erase says what it did, and fails on an unknown ID', async () => {
  const { ok, run } = await sold();
  expect(await ok('events erase o-1')).toBe('Erased "o-1" in stock.\n');
  expect(await ok('events show o-1')).not.toContain('birthday');
  expect(await run('events erase o-2')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('nothing is on record'),
  });
});

test('a worker prunes by itself, and stops cleanly', async () => {
  const { json, run, env } = await sold();
  expect((await run('consume --prune-after 0d')).stderr).toContain('above zero');
  const worker = start(['consume', '--prune-after', '1s'], env);
  await waitFor(async () => (await json('events show o-1')).records[0].content === null);
  worker.child.kill('SIGTERM');
  expect((await worker.ended).code).toBe(0);
});

test('migrate --distribute names what is missing', async () => {
  const { run } = await shop();
  expect(await run('migrate --distribute')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('has no Citus'),
  });
});

test('--concurrently alone is refused', async () => {
  const { run } = await shop();
  expect((await run('migrate --concurrently')).stderr).toContain('needs --distribute');
});

test('a time to come means now, so that later movements can still be exported', async () => {
  const { ok, json } = await sold();
  expect(await json('prune --before 2999-01-01')).toMatchObject({ events: 1 });
  await ok('movements --since now');
});
