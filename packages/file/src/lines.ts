import { crc32 } from 'node:zlib';
import type { Delivery, DeliveryDetails } from '@acklast/core';

/** A place in a log, just after a message. */
export interface Position {
  /** Bytes before it. */
  readonly offset: number;
  /** Messages before it. */
  readonly messages: number;
  /** CRC-32 of the bytes before it, which tells whether a file is still the same log. */
  readonly checksum: number;
}

export const TOP: Position = { offset: 0, messages: 0, checksum: 0 };

/** A message, and the position to commit once it is settled. */
export class Line implements Delivery {
  readonly payload: Buffer;
  readonly end: Position;

  constructor(payload: Buffer, end: Position) {
    this.payload = payload;
    this.end = end;
  }

  get details(): DeliveryDetails {
    return { position: String(this.end.offset) };
  }
}

/** A longer line is cut to this. That is still far too large to apply, so it gets parked. */
export const MAX_LINE_BYTES = 16 * 1024 * 1024;

export const LF = 0x0a;
const CR = 0x0d;
const SPACE = 0x20;
const TAB = 0x09;

export function isBlank(bytes: Uint8Array): boolean {
  return bytes.every((byte) => byte === SPACE || byte === TAB || byte === CR || byte === LF);
}

/** Cuts the consecutive chunks of a log into messages. It never decodes them. */
export class LineSplitter {
  /** The end of the last message. */
  position: Position;
  /** Where the next chunk starts. */
  offset: number;
  #checksum: number;
  #unfinished: Buffer[] = [];
  #unfinishedBytes = 0;

  constructor(from: Position) {
    this.position = from;
    this.offset = from.offset;
    this.#checksum = from.checksum;
  }

  /** Whether text is waiting for its newline. */
  get midLine(): boolean {
    return !this.#unfinished.every((piece) => isBlank(trim(piece)));
  }

  split(chunk: Buffer): Line[] {
    const lines: Line[] = [];
    for (let start = 0; start < chunk.length; ) {
      const newline = chunk.indexOf(LF, start);
      const piece = chunk.subarray(start, newline < 0 ? chunk.length : newline + 1);
      start += piece.length;
      this.offset += piece.length;
      this.#checksum = crc32(piece, this.#checksum);
      if (newline < 0) {
        this.#keep(piece);
        break;
      }
      const payload = trim(this.#finish(piece));
      if (payload.length < MAX_LINE_BYTES && isBlank(payload)) continue;
      const messages = this.position.messages + 1;
      this.position = { offset: this.offset, messages, checksum: this.#checksum };
      lines.push(new Line(payload, this.position));
    }
    return lines;
  }

  #keep(piece: Buffer): void {
    const kept = piece.subarray(0, MAX_LINE_BYTES - this.#unfinishedBytes);
    if (kept.length > 0) this.#unfinished.push(kept);
    this.#unfinishedBytes += kept.length;
  }

  #finish(lastPiece: Buffer): Buffer {
    if (this.#unfinishedBytes === 0) return lastPiece;
    this.#keep(lastPiece);
    this.#unfinishedBytes = 0;
    return Buffer.concat(this.#unfinished.splice(0));
  }
}

/** Drops the line ending, and a byte order mark, which joined files can have on any line. */
function trim(line: Buffer): Buffer {
  const start = line[0] === 0xef && line[1] === 0xbb && line[2] === 0xbf ? 3 : 0;
  let end = line.length;
  if (line[end - 1] === LF) end -= 1;
  if (line[end - 1] === CR) end -= 1;
  return line.subarray(start, end);
}
