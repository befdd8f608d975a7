// Installs and builds what is missing: the named workspaces, or everything and the root package.
// Plain JavaScript with no dependencies, because it is the first thing to run in a fresh clone.
// Standard output is left to the command that follows.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('../..', import.meta.url));
process.chdir(root);

/** Runs a command, and shows its output only if it fails. */
function run(command, args) {
  const env = { ...process.env, TURBO_TELEMETRY_DISABLED: '1' };
  const result = spawnSync(command, args, { env, encoding: 'utf8', maxBuffer: 2 ** 26 });
  if (result.status === 0) return;
  console.error(result.error?.message ?? `${result.stdout}${result.stderr}`);
  process.exit(1);
}

function lockedPackages(file) {
  return existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')).packages : {};
}

function isInstalled() {
  const installed = lockedPackages('node_modules/.package-lock.json');
  return Object.entries(lockedPackages('package-lock.json')).every(
    ([path, { version, optional }]) =>
      !path.includes('node_modules/') ||
      optional ||
      (path in installed && installed[path].version === version),
  );
}

if (!isInstalled()) {
  console.error('Installing dependencies');
  // An outer `npm install --global` or `npm pack --dry-run` passes its settings down to us.
  const here = ['--global=false', `--prefix=${root}`, '--dry-run=false', '--include=dev'];
  run('npm', ['install', '--no-save', '--ignore-scripts', '--no-audit', '--no-fund', ...here]);
}

const filters = process.argv.slice(2).map((name) => `--filter=@acklast/${name}`);
const turbo = ['node_modules/turbo/bin/turbo', 'run', 'build', '--output-logs=errors-only'];
run(process.execPath, [...turbo, ...filters]);
if (filters.length === 0) run(process.execPath, ['tools/repo/dist/bundle.js']);
