/** A message from the server. One object is used for all, so a handler must not keep it. */
export interface Frame {
  bytes: Buffer;
  /** The same bytes as Latin-1 text, which V8 searches and slices far faster than a Buffer. */
  text: string;
  subjectBytes: number;
  /** As Latin-1, or '' if there is none. */
  reply: string;
  headersStart: number;
  payloadStart: number;
  payloadEnd: number;
}

export interface FrameHandlers {
  readonly subscriptionId: number;
  /** Gets each message of that subscription, and returns false to leave it to the client. */
  take(frame: Frame): boolean;
  /** Gets every other command, whole and in order. */
  pass(command: Uint8Array): void;
}

const SPACE = 0x20;
const ZERO = 0x30;

/** Splits what a server sends into commands, however the socket cuts it up. */
export class FrameReader {
  readonly #handlers: FrameHandlers;
  readonly #frame: Frame = {
    bytes: Buffer.alloc(0),
    text: '',
    subjectBytes: 0,
    reply: '',
    headersStart: 0,
    payloadStart: 0,
    payloadEnd: 0,
  };
  #unread: Uint8Array[] = [];
  /** How many more bytes the unread command needs, at least. */
  #missing = 0;

  constructor(handlers: FrameHandlers) {
    this.#handlers = handlers;
  }

  read(chunk: Uint8Array): void {
    this.#unread.push(chunk);
    this.#missing -= chunk.length;
    if (this.#missing > 0) return;
    const bytes = Buffer.concat(this.#unread);
    this.#frame.bytes = bytes;
    this.#frame.text = bytes.toString('latin1');
    let start = 0;
    let end = this.#readCommand(start);
    while (end <= bytes.length) {
      start = end;
      end = this.#readCommand(start);
    }
    this.#unread = [bytes.subarray(start)];
    this.#missing = end - bytes.length;
  }

  /** Handles the command at `start` if all of it is here. Returns where it ends, or may end. */
  #readCommand(start: number): number {
    const { bytes, text } = this.#frame;
    const lineEnd = text.indexOf('\n', start) + 1;
    if (lineEnd === 0) return text.length + 1;
    const hasHeaders = text.startsWith('HMSG ', start);
    if (hasHeaders || text.startsWith('MSG ', start)) {
      return this.#readMessage(start, lineEnd, hasHeaders);
    }
    this.#handlers.pass(bytes.subarray(start, lineEnd));
    return lineEnd;
  }

  /** `[H]MSG subject id [reply] [headerBytes] totalBytes`, then that many bytes and a line end. */
  #readMessage(start: number, lineEnd: number, hasHeaders: boolean): number {
    const frame = this.#frame;
    const { bytes, text } = frame;
    const totalAt = spaceBefore(bytes, lineEnd);
    frame.payloadEnd = lineEnd + numberAfter(bytes, totalAt);
    const end = frame.payloadEnd + 2;
    if (end > bytes.length) return end;

    const sizesAt = hasHeaders ? spaceBefore(bytes, totalAt) : totalAt;
    const subjectStart = start + (hasHeaders ? 5 : 4);
    const idAt = text.indexOf(' ', subjectStart);
    frame.subjectBytes = idAt - subjectStart;
    frame.reply = text.slice(text.indexOf(' ', idAt + 1) + 1, sizesAt);
    frame.headersStart = lineEnd;
    frame.payloadStart = hasHeaders ? lineEnd + numberAfter(bytes, sizesAt) : lineEnd;
    const isOurs = numberAfter(bytes, idAt) === this.#handlers.subscriptionId;
    if (!isOurs || !this.#handlers.take(frame)) this.#handlers.pass(bytes.subarray(start, end));
    return end;
  }
}

/** The header block as text, or '' if there is none. */
export function headerBlock({ bytes, text, headersStart, payloadStart }: Frame): string {
  const block = text.slice(headersStart, payloadStart);
  return /[\x80-\xff]/.test(block) ? bytes.toString('utf8', headersStart, payloadStart) : block;
}

function spaceBefore(bytes: Buffer, end: number): number {
  let at = end - 1;
  while (at > 0 && bytes[at] !== SPACE) at--;
  return at;
}

function numberAfter(bytes: Buffer, space: number): number {
  let value = 0;
  for (let at = space + 1; (bytes[at] ?? 0) >= ZERO; at++) {
    value = value * 10 + (bytes[at] ?? 0) - ZERO;
  }
  return value;
}
