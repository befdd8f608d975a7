import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import which from 'which';
import { installOnce } from './cache.js';
import { libraryPath, unpackDebian } from './debian.js';

const PROGRAMS = ['chromium', 'chromium-browser', 'google-chrome'];

async function unpack(dir: string): Promise<void> {
  await unpackDebian(dir, ['chromium', 'fonts-liberation']);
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
  return {
    executablePath: `${dir}/usr/lib/chromium/chromium`,
    env: {
      ...process.env,
      LD_LIBRARY_PATH: await libraryPath(dir),
      FONTCONFIG_FILE: join(dir, 'fonts.conf'),
    },
  };
}
