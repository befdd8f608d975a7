import { dirname, join, relative } from 'node:path';
import type { Workspace } from './workspaces.js';

const workspaceImport = /(\bfrom |\bimport[ (]|\bresolve\()(['"])(@acklast\/[\w-]+)([^'"]*)\2/g;

/**
 * Turns a module's imports of workspaces into relative paths, since the workspaces are not
 * installed under their own names outside this repository. `file` is relative to the root.
 */
export function linkImports(file: string, code: string, workspaces: Workspace[]): string {
  return code.replace(workspaceImport, (_, keyword, quote, name, subpath) => {
    const workspace = workspaces.find(({ manifest }) => manifest.name === name);
    const target = workspace?.manifest.exports?.[`.${subpath}`];
    if (!workspace || !target) {
      throw new Error(`${file} imports ${name}${subpath}, which no published workspace exports`);
    }
    const path = relative(dirname(file), join(workspace.path, target));
    return `${keyword}${quote}${path.startsWith('.') ? path : `./${path}`}${quote}`;
  });
}
