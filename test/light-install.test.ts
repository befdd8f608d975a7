import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { BROKERS, checkService } from './install/check-service.js';
import { Project, root } from './project.js';

const LIBRARY = ['core', 'postgres', 'inbox'];
const tarballs = new Project();

beforeAll(async () => {
  const workspaces = [...LIBRARY, ...BROKERS].map((name) => `--workspace=@acklast/${name}`);
  await tarballs.run('npm', 'pack', `--prefix=${root}`, ...workspaces);
});
afterAll(() => tarballs.remove());

test.each(BROKERS)(
  'a service on %s installs in under 15 MB with pg, and runs from a bundle',
  { timeout: 600_000 },
  async (broker) => {
    const project = new Project();
    onTestFinished(() => project.remove());
    writeFileSync(join(project.dir, 'package.json'), '{ "type": "module" }');
    const files = readdirSync(tarballs.dir)
      .filter((file) => [...LIBRARY, broker].some((name) => file.startsWith(`acklast-${name}-`)))
      .map((file) => join(tarballs.dir, file));
    await project.run('npm', 'install', '--no-audit', '--prefer-offline', 'pg', ...files);

    const kib = Number.parseInt(await project.run('du', '-sk', 'node_modules'), 10);
    expect(kib * 1024).toBeLessThan(15e6);
    const { packages } = JSON.parse(readFileSync(join(project.dir, 'package-lock.json'), 'utf8'));
    const watched = Object.keys(packages).filter((path) =>
      /node_modules\/(pg|slonik|zod)$/.test(path),
    );
    expect(watched).toEqual(['node_modules/pg']);
    await checkService(project, broker, '@acklast/inbox', `@acklast/${broker}`);
  },
);
