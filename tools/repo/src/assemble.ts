// Copies the built workspaces into the root `dist`, so that `acklast` installs by itself.
import { chmodSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { linkImports } from './link.js';
import { filesAt, publishedWorkspaces, root } from './workspaces.js';

process.chdir(root);
const workspaces = publishedWorkspaces();
const contents = new Map<string, Buffer>();

for (const { path, manifest } of workspaces) {
  for (const file of (manifest.files ?? []).flatMap((entry) => filesAt(join(path, entry)))) {
    const bytes = readFileSync(file);
    const isModule = /\.(js|d\.ts)$/.test(file);
    const linked = isModule ? Buffer.from(linkImports(file, String(bytes), workspaces)) : bytes;
    contents.set(join('dist', file), linked);
  }
  // Enough of the manifest for a workspace that reads its own version.
  const stub = { name: manifest.name, version: manifest.version, type: 'module' };
  contents.set(join('dist', path, 'package.json'), Buffer.from(`${JSON.stringify(stub)}\n`));
}

// Unchanged files are left alone, so a build does not disturb a command that is running.
for (const file of existsSync('dist') ? filesAt('dist') : []) {
  if (!contents.has(file)) rmSync(file);
}
for (const [file, bytes] of contents) {
  if (existsSync(file) && readFileSync(file).equals(bytes)) continue;
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, bytes);
  if (bytes.toString('utf8', 0, 2) === '#!') chmodSync(file, 0o755);
}
