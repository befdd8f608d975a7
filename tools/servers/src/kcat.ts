import which from 'which';
import { installOnce } from './cache.js';
import { libraryPath, unpackDebian } from './debian.js';

/** librdkafka's command-line client: the machine's own, or else Debian's. */
export async function kcat(): Promise<{ program: string; env: Record<string, string> }> {
  const found = await which('kcat', { nothrow: true });
  if (found) return { program: found, env: {} };
  const dir = await installOnce('kcat', (into) => unpackDebian(into, ['kcat', 'librdkafka1']));
  return { program: `${dir}/usr/bin/kcat`, env: { LD_LIBRARY_PATH: await libraryPath(dir) } };
}
