import { existsSync } from 'node:fs';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import type { Harness, Place } from '@acklast/conformance';
import { afterAll } from 'vitest';
import { postgresHarness } from './postgres.js';

export async function fileHarness(): Promise<Harness> {
  const folder = await mkdtemp(join(tmpdir(), 'acklast-conformance-'));
  afterAll(() => rm(folder, { recursive: true }));

  /** The lines past the committed offset, which counts only while it fits this log. */
  async function backlog({ name, group }: Place) {
    const path = join(folder, `${name}.${group}.offset`);
    const record = existsSync(path) ? await readFile(path, 'utf8') : '';
    const { offset = 0, checksum } = JSON.parse(record || '{}');
    const log = await readFile(join(folder, name));
    const start = crc32(log.subarray(0, offset)) === checksum ? offset : 0;
    return log.subarray(start).filter((byte) => byte === 0x0a).length;
  }

  return {
    adapter: { module: import.meta.resolve('@acklast/file'), name: 'fileAdapter' },
    features: {
      sharing: false,
      groups: true,
      order: true,
      keys: 'none',
      headers: false,
      emptyMessages: false,
      oversizedMessages: true,
      network: false,
    },
    broker: {
      url: (name) => `file:${join(folder, name)}`,
      backlog,
      backlogLagMs: 0,
      deletions: { log: ({ name }) => rm(join(folder, name)) },
    },
    postgres: await postgresHarness(),
  };
}
