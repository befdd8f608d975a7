import { constants } from 'node:fs';
import type { FileHandle } from 'node:fs/promises';
import {
  BROKER_OPTIONS,
  type OutgoingMessage,
  type Publisher,
  refuseUnknownOptions,
} from '@acklast/core';
import { isBlank, LF } from './lines.js';
import { type FileSettings, openFile, pathOf } from './log-file.js';

const NEWLINE = Buffer.of(LF);
const SPACE = 0x20;

/** Appends each payload to a file as one line. A line has no room for a key, an ID or a trace. */
export function filePublisher(settings: FileSettings): Publisher {
  refuseUnknownOptions('the file adapter', settings, BROKER_OPTIONS);
  const path = pathOf(settings.url);
  const { create = true } = settings;

  async function publish(messages: readonly OutgoingMessage[]): Promise<void> {
    const pieces = messages.flatMap(({ payload }) => [asOneLine(payload), NEWLINE]);
    // Opening it for each call follows a file that was rotated or replaced.
    const file = await openFile(path, constants.O_RDWR | constants.O_APPEND, create);
    try {
      if (pieces.length === 0) return;
      if (await endsMidLine(file)) pieces.unshift(NEWLINE);
      const bytes = Buffer.concat(pieces);
      // One write, so that another process's lines cannot land inside these.
      const { bytesWritten } = await file.write(bytes);
      if (bytesWritten < bytes.length) throw new Error(`${path} has no room for more messages`);
      await file.datasync();
    } finally {
      await file.close();
    }
  }

  return { description: `file:${path}`, publish, close: async () => {} };
}

/** True after a writer died in the middle of a line. */
async function endsMidLine(file: FileHandle): Promise<boolean> {
  const { size } = await file.stat();
  if (size === 0) return false;
  const { buffer } = await file.read(Buffer.alloc(1), 0, 1, size - 1);
  return buffer[0] !== LF;
}

/** In JSON a newline can only be white space, so a space means the same. Elsewhere it may not. */
function asOneLine(payload: Uint8Array | string): Uint8Array {
  const bytes = typeof payload === 'string' ? Buffer.from(payload) : payload;
  if (isBlank(bytes)) throw new Error('a JSON Lines file cannot hold a blank message');
  if (!bytes.includes(LF)) return bytes;
  try {
    JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    throw new Error('a JSON Lines file cannot hold a message that has a newline and is not JSON');
  }
  return bytes.map((byte) => (byte === LF ? SPACE : byte));
}
