import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { forbiddenImports } from '../src/imports.js';

function check(folder: string, code: string) {
  const root = mkdtempSync(join(tmpdir(), 'acklast-imports-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  mkdirSync(join(root, 'packages', folder), { recursive: true });
  writeFileSync(join(root, 'packages', folder, 'a.ts'), code);
  return forbiddenImports(root);
}

test.each([
  ['core', '@acklast/postgres'],
  ['postgres', '@acklast/inbox'],
  ['postgres', '@acklast/core/stock'],
  ['inbox', '@acklast/core/stock'],
  ['inbox', '@acklast/ledger/runtime'],
  ['inbox', '../../core/src/stock/index.js'],
  ['worker', '@acklast/core/stock'],
  ['worker', '@acklast/postgres'],
  ['ledger', '@acklast/kafka'],
  ['kafka', '@acklast/postgres'],
  ['kafka', 'acklast'],
  ['new-adapter', '@acklast/inbox'],
])('%s may not import %s, in any way', (name, specifier) => {
  const code = `import '${specifier}'; import type { A } from '${specifier}';
    export * from '${specifier}'; export { b } from '${specifier}';
    await import('${specifier}'); type C = import('${specifier}').C;`;
  const fault = `packages/${name}/src/a.ts may not import ${specifier}`;
  expect(check(`${name}/src`, code)).toEqual(Array(6).fill(fault));
});

test.each([
  ['ledger/src', '@acklast/core/stock'],
  ['worker/src', '@acklast/inbox/runtime'],
  ['kafka/src/client', '../errors.js'],
  ['kafka/src', 'kafkajs'],
  ['worker/test', '@acklast/ledger/runtime'],
])('%s may import %s', (folder, specifier) => {
  expect(check(folder, `import '${specifier}';`)).toEqual([]);
});
