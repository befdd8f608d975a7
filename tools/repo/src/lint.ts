// The rules that are this repository's own.
import { join } from 'node:path';
import { forbiddenImports } from './imports.js';
import { impurities } from './purity.js';
import { root } from './workspaces.js';

const faults = [
  ...impurities(join(root, 'packages/core/src')).map((fault) => `packages/core/src/${fault}`),
  ...forbiddenImports(root),
];
for (const fault of faults) console.error(fault);
if (faults.length > 0) process.exitCode = 1;
