import type { OutgoingMessage } from '@acklast/core';
import { crc32c, FIELD, ID_HEADER, MAGIC } from './batch-format.js';

const MESSAGE_ID = Buffer.from(ID_HEADER);
const TRACEPARENT = Buffer.from('traceparent');
const TRACESTATE = Buffer.from('tracestate');

type Field = Uint8Array | string | null | undefined;
type Header = readonly [name: string, value: string];

const NO_HEADERS: readonly Header[] = [];

/** Encodes messages as uncompressed record batches, straight into one buffer. */
export class BatchWriter {
  #bytes = Buffer.allocUnsafe(16 * 1024);
  #at = 0;

  /** Encodes messages from index `start` on while they fit in `maxBytes`, and at least one. */
  encode(
    messages: readonly OutgoingMessage[],
    start: number,
    maxBytes: number,
  ): { bytes: Buffer; count: number } {
    this.#at = FIELD.records;
    let count = 0;
    for (let message = messages[start]; message; message = messages[start + count]) {
      if (!this.#record(message, count, maxBytes)) break;
      count++;
    }
    const bytes = Buffer.from(this.#bytes.subarray(0, this.#at));
    const now = BigInt(Date.now());
    bytes.fill(0, 0, FIELD.producerId);
    bytes.fill(0xff, FIELD.producerId, FIELD.recordCount); // No producer ID, epoch or sequence.
    bytes.writeInt32BE(bytes.length - FIELD.leaderEpoch, FIELD.length);
    bytes.writeInt32BE(-1, FIELD.leaderEpoch);
    bytes.writeInt8(MAGIC, FIELD.magic);
    bytes.writeInt32BE(count - 1, FIELD.lastOffsetDelta);
    bytes.writeBigInt64BE(now, FIELD.firstTimestamp);
    bytes.writeBigInt64BE(now, FIELD.maxTimestamp);
    bytes.writeInt32BE(count, FIELD.recordCount);
    bytes.writeUInt32BE(crc32c(bytes.subarray(FIELD.attributes)), FIELD.checksum);
    return { bytes, count };
  }

  #record(message: OutgoingMessage, index: number, maxBytes: number): boolean {
    const { key, payload, id, trace } = message;
    const others = otherHeaders(message);
    const keySize = sizeOf(key);
    const payloadSize = sizeOf(payload);
    const idSize = sizeOf(id);
    const parentSize = sizeOf(trace?.traceparent);
    const stateSize = sizeOf(trace?.tracestate);
    const headerCount =
      Number(idSize >= 0) + Number(parentSize >= 0) + Number(stateSize >= 0) + others.length;
    let length =
      2 + // Attributes and timestamp.
      varintBytes(headerCount) +
      varintBytes(index) +
      fieldBytes(keySize) +
      fieldBytes(payloadSize) +
      headerBytes(MESSAGE_ID, idSize) +
      headerBytes(TRACEPARENT, parentSize) +
      headerBytes(TRACESTATE, stateSize);
    for (const [name, value] of others)
      length += fieldBytes(sizeOf(name)) + fieldBytes(sizeOf(value));
    const end = this.#at + fieldBytes(length);
    if (end > maxBytes && index > 0) return false;
    if (end > this.#bytes.length) this.#bytes = Buffer.concat([this.#bytes], end * 2);

    this.#varint(length);
    this.#varint(0);
    this.#varint(0);
    this.#varint(index);
    this.#field(key, keySize);
    this.#field(payload, payloadSize);
    this.#varint(headerCount);
    for (const [name, value] of others) {
      this.#field(name, sizeOf(name));
      this.#field(value, sizeOf(value));
    }
    this.#header(MESSAGE_ID, id, idSize);
    this.#header(TRACEPARENT, trace?.traceparent, parentSize);
    this.#header(TRACESTATE, trace?.tracestate, stateSize);
    return true;
  }

  #header(name: Buffer, value: Field, size: number): void {
    if (size < 0) return;
    this.#field(name, name.length);
    this.#field(value, size);
  }

  #field(value: Field, size: number): void {
    this.#varint(size);
    if (value === undefined || value === null) return;
    if (typeof value === 'string') this.#bytes.write(value, this.#at);
    else this.#bytes.set(value, this.#at);
    this.#at += size;
  }

  #varint(value: number): void {
    let rest = zigzag(value);
    for (; rest >= 0x80; rest >>>= 7) this.#bytes[this.#at++] = rest | 0x80;
    this.#bytes[this.#at++] = rest;
  }
}

/** The message's headers, less those that its ID and trace replace. */
function otherHeaders({ headers, id, trace }: OutgoingMessage): readonly Header[] {
  if (!headers) return NO_HEADERS;
  return Object.entries(headers).filter(([name]) => {
    if (name === ID_HEADER) return id === undefined;
    return !trace || (name !== 'traceparent' && name !== 'tracestate');
  });
}

/** An absent field has the size -1. */
function sizeOf(value: Field): number {
  if (value === undefined || value === null) return -1;
  return typeof value === 'string' ? Buffer.byteLength(value) : value.length;
}

function zigzag(value: number): number {
  return (value << 1) ^ (value >> 31);
}

function varintBytes(value: number): number {
  return Math.ceil((32 - Math.clz32(zigzag(value) | 1)) / 7);
}

function fieldBytes(size: number): number {
  return varintBytes(size) + Math.max(size, 0);
}

function headerBytes(name: Buffer, size: number): number {
  return size < 0 ? 0 : fieldBytes(name.length) + fieldBytes(size);
}
