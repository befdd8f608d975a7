import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const examples = fileURLToPath(new URL('..', import.meta.url));
const root = join(examples, '..');

export const TABLES = readFileSync(join(examples, 'schema.sql'), 'utf8');

/** The repository is not installed in itself, so the examples run in a folder that has it. */
export function createProject(): string {
  const project = mkdtempSync(join(tmpdir(), 'acklast-examples-'));
  cpSync(join(examples, 'dist'), project, { recursive: true });
  writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
  mkdirSync(join(project, 'node_modules'));
  symlinkSync(root, join(project, 'node_modules/acklast'));
  const { dependencies } = JSON.parse(readFileSync(join(examples, 'package.json'), 'utf8'));
  for (const name of Object.keys(dependencies).filter((each) => !each.startsWith('@acklast/'))) {
    const installed = join('node_modules', name);
    const owner = existsSync(join(examples, installed)) ? examples : root;
    mkdirSync(dirname(join(project, installed)), { recursive: true });
    symlinkSync(join(owner, installed), join(project, installed));
  }
  return project;
}
