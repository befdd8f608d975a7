import { setTimeout as sleep } from 'node:timers/promises';
import { type Settled, type SourceContext, type Subscription, Wakeup } from '@acklast/core';
import type { Follower } from './follower.js';
import type { Line } from './lines.js';
import type { OffsetFile } from './offset-file.js';

const POLL_MS = 100;
const MAX_HELD_BYTES = 32 * 1024 * 1024;
/** A busy writer is often caught in the middle of a line, which must not flood the log. */
const WARNING_PAUSE_MS = 60_000;

interface Options {
  readonly path: string;
  readonly reader: Follower;
  /** Runs ahead of the reader to count the backlog, so that no line is counted twice. */
  readonly counter: Follower;
  readonly offsets: OffsetFile;
  readonly prefetch: number;
  readonly context: SourceContext;
}

export class FileSubscription implements Subscription<Line> {
  readonly #options: Options;
  #counting: Promise<unknown> = Promise.resolve();
  /** Read, but not handed out yet. */
  #waiting: Line[] = [];
  /** Handed out, but not acknowledged yet. */
  readonly #held = { messages: 0, bytes: 0 };
  readonly #acknowledged = new Wakeup();
  #warned = { offset: -1, at: -Infinity };

  constructor(options: Options) {
    const { path, reader, context } = options;
    this.#options = options;
    reader.onRestart = (): void =>
      context.warn('the file was replaced or truncated; starting from its top', { path });
  }

  async receive(max: number, signal: AbortSignal): Promise<readonly Line[]> {
    while (!signal.aborted) {
      const room = this.#options.prefetch - this.#held.messages;
      if (room === 0 || this.#held.bytes >= MAX_HELD_BYTES) {
        await this.#acknowledged.wait(signal);
      } else if (this.#waiting.length > 0) {
        const lines = this.#waiting.splice(0, Math.min(max, room));
        this.#held.messages += lines.length;
        this.#held.bytes += bytesOf(lines);
        return lines;
      } else {
        await this.#readOrPause(signal);
      }
    }
    return [];
  }

  /** Deliveries are settled oldest first, so the position of the last one covers them all. */
  async acknowledge({ deliveries }: Settled<Line>): Promise<void> {
    const last = deliveries.at(-1);
    if (!last) return;
    try {
      await this.#options.offsets.commit(last.end);
    } finally {
      this.#held.messages -= deliveries.length;
      this.#held.bytes -= bytesOf(deliveries);
      this.#acknowledged.notify();
    }
  }

  backlog(): Promise<number> {
    const count = this.#counting.then(() => this.#count());
    this.#counting = count.catch(() => undefined);
    return count;
  }

  /** Nothing needs giving back: the next subscription starts at the committed position. */
  async close(): Promise<void> {
    const { reader, counter, offsets } = this.#options;
    await Promise.allSettled([reader.close(), counter.close(), offsets.close()]);
  }

  async #readOrPause(signal: AbortSignal): Promise<void> {
    const { reader } = this.#options;
    this.#waiting = await reader.read();
    if (this.#waiting.length > 0) return;
    this.#warnIfMidLine(reader);
    await sleep(POLL_MS, undefined, { signal }).catch(() => undefined);
  }

  async #count(): Promise<number> {
    const { reader, counter } = this.#options;
    const end = await counter.skipToEnd();
    this.#warnIfMidLine(counter);
    const read = reader.position;
    // Until the reader notices a replaced file, its count says nothing about what is unread.
    const unread = Math.max(end.messages - read.messages, end.checksum === read.checksum ? 0 : 1);
    return unread + this.#waiting.length + this.#held.messages;
  }

  #warnIfMidLine(atEnd: Follower): void {
    const { offset } = atEnd.position;
    const at = performance.now();
    if (offset === this.#warned.offset || at < this.#warned.at + WARNING_PAUSE_MS) return;
    if (!atEnd.midLine) return;
    this.#warned = { offset, at };
    const { context, path } = this.#options;
    context.warn('the last line has no newline yet, and waits for one', { path, offset });
  }
}

function bytesOf(lines: readonly Line[]): number {
  return lines.reduce((sum, line) => sum + line.payload.length, 0);
}
