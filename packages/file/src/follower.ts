import { constants, type Stats } from 'node:fs';
import { type FileHandle, stat } from 'node:fs/promises';
import { crc32 } from 'node:zlib';
import { type Line, LineSplitter, type Position, TOP } from './lines.js';
import { errorCode, openFile } from './log-file.js';

const CHUNK_BYTES = 1024 * 1024;
const OVERLAP_BYTES = 4096;
/** Checking a growing file from its top may take one part in this many of the time. */
const RECHECK_PAUSE_FACTOR = 50;

/**
 * Reads a log as it grows, and starts again from the top if what it has read is no longer there.
 *
 * Two checks notice that. Each read overlaps the one before, which at once catches a file that was
 * truncated or rewritten. At the end of a file that has changed, the checksum of all that was read
 * catches the rest: another file under the same name, or an edit further up.
 *
 * One call at a time.
 */
export class Follower {
  readonly #path: string;
  readonly #onRestart: () => void;
  readonly #scratch = Buffer.allocUnsafe(OVERLAP_BYTES + CHUNK_BYTES);
  #splitter: LineSplitter;
  #file: FileHandle | undefined;
  #overlap: Buffer = Buffer.alloc(0);
  #checked: Stats | undefined;
  #recheckAt = 0;
  #closed = false;

  constructor(path: string, from: Position, onRestart: () => void = () => {}) {
    this.#path = path;
    this.#splitter = new LineSplitter(from);
    this.#onRestart = onRestart;
  }

  /** The end of the last message read. */
  get position(): Position {
    return this.#splitter.position;
  }

  /** After an empty `read`: whether the file ends in a half-written line. */
  get midLine(): boolean {
    return this.#splitter.midLine;
  }

  /** The next messages, about a chunk of them, or none at the end of the file. */
  async read(): Promise<Line[]> {
    let rechecked = false;
    for (;;) {
      const chunk = await this.#nextChunk();
      if (chunk === undefined) {
        await this.#reopen();
      } else if (chunk.length > 0) {
        const lines = this.#splitter.split(chunk);
        if (lines.length > 0) return lines;
      } else if (!rechecked && (await this.#isDueForCheck())) {
        rechecked = true;
        await this.#reopen();
      } else {
        return [];
      }
    }
  }

  async skipToEnd(): Promise<Position> {
    while ((await this.read()).length > 0);
    return this.position;
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#file?.close();
  }

  /** Undefined unless a file is open and the bytes read last are still in their place. */
  async #nextChunk(): Promise<Buffer | undefined> {
    if (!this.#file) return undefined;
    const known = this.#overlap.length;
    const bytes = await this.#readAt(this.#file, this.#splitter.offset - known, Infinity);
    if (!bytes.subarray(0, known).equals(this.#overlap)) return undefined;
    this.#overlap = Buffer.from(bytes.subarray(-OVERLAP_BYTES));
    return Buffer.from(bytes.subarray(known));
  }

  async #isDueForCheck(): Promise<boolean> {
    const now = await stat(this.#path).catch((error: unknown) => {
      // Between the two steps of a rotation, the name belongs to no file.
      if (errorCode(error) !== 'ENOENT') throw error;
    });
    if (!now) return false;
    if (now.ino !== this.#checked?.ino) return true;
    const changed = now.ctimeMs !== this.#checked.ctimeMs || now.size !== this.#checked.size;
    return changed && performance.now() >= this.#recheckAt;
  }

  /** Opens whichever file has the name now, and keeps the position only if it is the same log. */
  async #reopen(): Promise<void> {
    const startedAt = performance.now();
    await this.#file?.close();
    const file = await openFile(this.#path, constants.O_RDONLY, false);
    this.#file = file;
    if (this.#closed) await file.close();
    this.#checked = await file.stat();
    const sameLog = await this.#holds(file, this.position);
    this.#splitter = new LineSplitter(sameLog ? this.position : TOP);
    this.#recheckAt = startedAt + (performance.now() - startedAt) * RECHECK_PAUSE_FACTOR;
    if (sameLog) return;
    this.#overlap = Buffer.alloc(0);
    this.#onRestart();
  }

  /** Whether `file` starts with the bytes that led to `position`. Their end becomes the overlap. */
  async #holds(file: FileHandle, position: Position): Promise<boolean> {
    let checksum = 0;
    this.#overlap = Buffer.alloc(0);
    for (let offset = 0; offset < position.offset; ) {
      const bytes = await this.#readAt(file, offset, position.offset - offset);
      if (bytes.length === 0) return false;
      checksum = crc32(bytes, checksum);
      offset += bytes.length;
      this.#overlap = Buffer.from(bytes.subarray(-OVERLAP_BYTES));
    }
    return checksum === position.checksum;
  }

  /** The result is only good until the next call. */
  async #readAt(file: FileHandle, offset: number, maxBytes: number): Promise<Buffer> {
    const length = Math.min(maxBytes, this.#scratch.length);
    const { bytesRead } = await file.read(this.#scratch, 0, length, offset);
    return this.#scratch.subarray(0, bytesRead);
  }
}
