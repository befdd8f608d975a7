import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import which from 'which';
import { installOnce } from './cache.js';
import { run } from './support.js';

const PROGRAMS = ['chromium', 'chromium-browser', 'google-chrome'];

/** Unpacks Debian's package, a font, and the libraries that this machine lacks. It needs no root. */
async function unpack(dir: string): Promise<void> {
  if (!(await which('apt-get', { nothrow: true }))) {
    throw new Error(`Install one of ${PROGRAMS.join(', ')} and put it on the PATH`);
  }
  const state = join(dir, 'apt');
  const archives = join(state, 'archives');
  for (const folder of [state, archives]) await mkdir(join(folder, 'partial'), { recursive: true });
  const settings = [`Dir::State::Lists=${state}`, `Dir::Cache=${state}`, 'Debug::NoLocking=1'];
  const apt = ['-qq', ...settings.flatMap((setting) => ['-o', setting])];
  await run('apt-get', [...apt, 'update']);
  const download = ['install', '--download-only', '--no-install-recommends', '--reinstall'];
  await run('apt-get', [...apt, ...download, 'chromium', 'fonts-liberation']);
  for (const file of await readdir(archives)) {
    if (file.endsWith('.deb')) await run('dpkg-deb', ['--extract', join(archives, file), dir]);
  }
  await rm(state, { recursive: true });
  const fonts = [
    `<dir>${dir}/usr/share/fonts</dir><cachedir>${dir}/font-cache</cachedir>`,
    '<match><edit name="family" mode="append_last"><string>Liberation Sans</string></edit></match>',
  ];
  await writeFile(join(dir, 'fonts.conf'), `<fontconfig>${fonts.join('')}</fontconfig>\n`);
}

/** Launch options for Playwright: the machine's own Chromium if it has one, or else Debian's. */
export async function chromium(): Promise<{ executablePath: string; env: NodeJS.ProcessEnv }> {
  for (const name of PROGRAMS) {
    const found = await which(name, { nothrow: true });
    if (found) return { executablePath: found, env: process.env };
  }
  const dir = await installOnce('chromium', unpack);
  const libraryDirs = (await readdir(`${dir}/usr/lib`))
    .filter((name) => name.includes('linux'))
    .flatMap((name) => [`${dir}/usr/lib/${name}`, `${dir}/usr/lib/${name}/pulseaudio`]);
  return {
    executablePath: `${dir}/usr/lib/chromium/chromium`,
    env: {
      ...process.env,
      LD_LIBRARY_PATH: libraryDirs.join(':'),
      FONTCONFIG_FILE: join(dir, 'fonts.conf'),
    },
  };
}
