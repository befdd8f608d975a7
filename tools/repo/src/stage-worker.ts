// Fills a folder with one built worker and only what it needs: stage-worker.js BROKER FOLDER
import { execFileSync } from 'node:child_process';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { publishedWorkspaces, root } from './workspaces.js';

const [broker, target] = process.argv.slice(2);
const workspaces = publishedWorkspaces();
const worker = workspaces.find(({ path }) => path === `apps/${broker}-worker`);
if (!worker || !target) throw new Error('Usage: stage-worker.js kafka|amqp|nats FOLDER');

// A set's iterator also visits what is added on the way.
const needed = new Set([worker]);
for (const { manifest } of needed) {
  for (const other of workspaces) {
    if (manifest.dependencies?.[other.manifest.name]) needed.add(other);
  }
}

const entries = [...needed].flatMap(({ path, manifest }) =>
  ['package.json', ...(manifest.files ?? [])].map((entry) => join(path, entry)),
);
for (const entry of ['package.json', 'package-lock.json', 'LICENSE', ...entries]) {
  cpSync(join(root, entry), join(target, entry), { recursive: true });
}

const onlyNeeded = [...needed].map(({ path }) => `--workspace=${path}`);
execFileSync('npm', ['ci', '--omit=dev', '--ignore-scripts', '--no-audit', ...onlyNeeded], {
  cwd: target,
  stdio: 'inherit',
});
