import { readdir, readFile } from 'node:fs/promises';
import { extname } from 'node:path';

export interface Content {
  readonly type: string;
  readonly body: Buffer | string;
}

const FOLDERS = [new URL('../public/', import.meta.url), new URL('./browser/', import.meta.url)];
const TYPES: Readonly<Record<string, string>> = {
  '.html': 'text/html',
  '.css': 'text/css',
  '.js': 'text/javascript',
  '.svg': 'image/svg+xml',
};

/** The page's files by URL path. They are read once, so no request ever names a file on disk. */
export async function loadAssets(): Promise<Map<string, Content>> {
  const assets = new Map<string, Content>();
  for (const folder of FOLDERS) {
    for (const name of await readdir(folder)) {
      const type = TYPES[extname(name)];
      const path = name === 'index.html' ? '/' : `/${name}`;
      if (type) assets.set(path, { type, body: await readFile(new URL(name, folder)) });
    }
  }
  return assets;
}
