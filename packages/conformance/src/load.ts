import type { ModuleExport } from './harness.js';

export async function load<T>({ module, name }: ModuleExport): Promise<T> {
  const found = (await import(module))[name];
  if (found === undefined) throw new Error(`${module} has no export named ${name}`);
  return found;
}
