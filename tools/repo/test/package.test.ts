import { expect, test } from 'vitest';
import { linkImports } from '../src/link.js';
import { publishedWorkspaces, readManifest, root } from '../src/workspaces.js';

const workspaces = publishedWorkspaces();
const rootManifest = readManifest(root);

test.each(['dependencies', 'peerDependencies'] as const)(
  'the root package has exactly the %s of the workspaces that it carries',
  (field) => {
    const ranges = (manifest) =>
      Object.entries(manifest[field] ?? {})
        .filter(([name]) => !name.startsWith('@acklast/'))
        .map(([name, range]) => `${name}@${range}`);
    const union = new Set(workspaces.flatMap(({ manifest }) => ranges(manifest)));
    expect(ranges(rootManifest).sort()).toEqual([...union].sort());
  },
);

test('the workspaces have the version of the root package', () => {
  const versions = new Set(workspaces.map(({ manifest }) => manifest.version));
  expect([...versions]).toEqual([rootManifest.version]);
});

test('imports of a workspace become relative, and other text stays', () => {
  const link = (code) => linkImports('apps/cli/dist/main.js', code, workspaces);
  const core = '../../../packages/core/dist/index.js';
  expect(link("export * from '@acklast/core';")).toBe(`export * from '${core}';`);
  expect(link('await import("@acklast/core")')).toBe(`await import("${core}")`);
  expect(link("getTracer('@acklast/core')")).toBe("getTracer('@acklast/core')");
  expect(() => link("import '@acklast/servers';")).toThrow('no published workspace exports');
});
