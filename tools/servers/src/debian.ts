import { mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import which from 'which';
import { run } from './support.js';

/**
 * Unpacks Debian packages, and the dependencies that this machine lacks, into a folder. It needs
 * no root and installs no system service.
 */
export async function unpackDebian(dir: string, packages: [string, ...string[]]): Promise<void> {
  if (!(await which('apt-get', { nothrow: true }))) {
    throw new Error(`Install ${packages[0]} and put it on the PATH`);
  }
  const state = join(dir, 'apt');
  const archives = join(state, 'archives');
  for (const folder of [state, archives]) await mkdir(join(folder, 'partial'), { recursive: true });
  const settings = [`Dir::State::Lists=${state}`, `Dir::Cache=${state}`, 'Debug::NoLocking=1'];
  const apt = ['-qq', ...settings.flatMap((setting) => ['-o', setting])];
  await run('apt-get', [...apt, 'update']);
  const download = ['install', '--download-only', '--no-install-recommends', '--reinstall'];
  await run('apt-get', [...apt, ...download, ...packages]);
  for (const file of await readdir(archives)) {
    if (file.endsWith('.deb')) await run('dpkg-deb', ['--extract', join(archives, file), dir]);
  }
  await rm(state, { recursive: true });
}

/** The `LD_LIBRARY_PATH` for what was unpacked into a folder. */
export async function libraryPath(dir: string): Promise<string> {
  return (await readdir(`${dir}/usr/lib`))
    .filter((name) => name.includes('linux'))
    .flatMap((name) => [`${dir}/usr/lib/${name}`, `${dir}/usr/lib/${name}/pulseaudio`])
    .join(':');
}
