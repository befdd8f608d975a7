import type { OutgoingMessage } from '@acklast/core';
import { writeHeaders } from './headers.js';

const CHUNK_MESSAGES = 1_024;
const CHUNK_BYTES = 2 ** 20;

/** Publish commands that go to the socket in one write. */
export interface Chunk {
  readonly commands: Uint8Array;
  readonly count: number;
}

export interface Route {
  readonly subject: string;
  readonly replySubject: string;
  /** The most bytes of headers and payload in one message, and the setting that says so. */
  readonly limit: { readonly bytes: number; readonly setting: string };
}

/** Encodes every message, so that one that is too large is found before any is sent. */
export function encodeChunks(messages: readonly OutgoingMessage[], route: Route): Chunk[] {
  const { subject, replySubject, limit } = route;
  const chunks: Chunk[] = [];
  let parts: Uint8Array[] = [];
  // Text is gathered and encoded in one call; only a binary payload interrupts it.
  let text = '';
  let count = 0;
  let bytes = 0;

  function endChunk(): void {
    const tail = Buffer.from(text);
    chunks.push({ commands: parts.length > 0 ? Buffer.concat([...parts, tail]) : tail, count });
    parts = [];
    text = '';
    count = 0;
    bytes = 0;
  }

  for (const message of messages) {
    const { payload } = message;
    const headers = writeHeaders(message);
    const headerBytes = Buffer.byteLength(headers);
    const size = headerBytes + Buffer.byteLength(payload);
    if (size > limit.bytes) {
      throw new Error(
        `cannot publish to ${subject}: a message of ${size} bytes, headers included, ` +
          `passes ${limit.setting} of ${limit.bytes}`,
      );
    }
    text += headers
      ? `HPUB ${subject} ${replySubject} ${headerBytes} ${size}\r\n${headers}`
      : `PUB ${subject} ${replySubject} ${size}\r\n`;
    if (typeof payload === 'string') {
      text += `${payload}\r\n`;
    } else {
      parts.push(Buffer.from(text), payload);
      text = '\r\n';
    }
    bytes += size;
    if (++count === CHUNK_MESSAGES || bytes >= CHUNK_BYTES) endChunk();
  }
  if (count > 0) endChunk();
  return chunks;
}
