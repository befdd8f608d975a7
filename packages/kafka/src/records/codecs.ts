// Each codec is JavaScript or carries its WebAssembly inline, so that a service can be bundled.
import { gunzipSync } from 'node:zlib';
import { snappyUncompressor } from 'hysnappy';
import lz4 from 'lz4js';
import { ZSTDDecoder } from 'zstddec';

const MAX_BATCH_MIB = 64;
const MAX_BATCH_BYTES = MAX_BATCH_MIB * 1024 * 1024;
const TOO_LARGE = `it expands to more than ${MAX_BATCH_MIB} MiB`;
const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1');
const XERIAL_HEADER_BYTES = 16;
const LZ4 = { magic: 0x184d2204, blockChecksums: 0x10, contentSize: 0x08, stored: 2 ** 31 };

/** Indexed by the codec's number in a record batch. */
const CODECS: readonly ((bytes: Buffer) => Buffer)[] = [
  (bytes) => bytes,
  gunzip,
  unsnappy,
  unlz4,
  unzstd,
];

const zstd = new ZSTDDecoder();
const snappy = snappyUncompressor();
/** Only address space, until a batch is written to it. */
let lz4Output: Buffer | undefined;

/** Must have resolved before the first `decompress`. */
export function loadCodecs(): Promise<void> {
  return zstd.init();
}

export function decompress(codec: number, bytes: Buffer): Buffer {
  const expanded = CODECS[codec]?.(bytes);
  if (!expanded) throw new Error(`it uses the unknown compression ${codec}`);
  return expanded;
}

function gunzip(bytes: Buffer): Buffer {
  try {
    return gunzipSync(bytes, { maxOutputLength: MAX_BATCH_BYTES });
  } catch (error) {
    throw error instanceof RangeError ? new Error(TOO_LARGE) : error;
  }
}

/** Java frames snappy as a header and length-prefixed blocks; librdkafka sends one bare block. */
function unsnappy(bytes: Buffer): Buffer {
  let room = MAX_BATCH_BYTES;
  function expand(block: Buffer): Buffer {
    // A block starts with its expanded size, as a varint.
    const digits = block.subarray(0, block.findIndex((byte) => byte < 0x80) + 1);
    const size = digits.reduceRight((sum, byte) => sum * 0x80 + (byte & 0x7f), 0);
    room -= size;
    if (room < 0) throw new Error(TOO_LARGE);
    return Buffer.from(snappy(block, size).buffer);
  }
  if (!XERIAL_MAGIC.equals(bytes.subarray(0, XERIAL_MAGIC.length))) return expand(bytes);
  const blocks: Buffer[] = [];
  for (let at = XERIAL_HEADER_BYTES; at < bytes.length; ) {
    const end = at + 4 + bytes.readUInt32BE(at);
    blocks.push(expand(bytes.subarray(at + 4, end)));
    at = end;
  }
  return Buffer.concat(blocks);
}

/** lz4js's own reader of frames has no limit, and misplaces the checksums of blocks. */
function unlz4(bytes: Buffer): Buffer {
  if (bytes.readUInt32LE(0) !== LZ4.magic) throw new Error('it is not an LZ4 frame');
  const flags = bytes.readUInt8(4);
  lz4Output ??= Buffer.allocUnsafeSlow(MAX_BATCH_BYTES);
  let size = 0;
  for (let at = flags & LZ4.contentSize ? 15 : 7; bytes.readUInt32LE(at) !== 0; ) {
    const header = bytes.readUInt32LE(at);
    const length = header % LZ4.stored;
    const block = bytes.subarray(at + 4, at + 4 + length);
    at += length + (flags & LZ4.blockChecksums ? 8 : 4);
    if (at + 4 > bytes.length) throw new Error('it is cut short');
    if (header >= LZ4.stored) block.copy(lz4Output, size);
    size =
      header >= LZ4.stored ? size + length : lz4.decompressBlock(block, lz4Output, 0, length, size);
    if (size > MAX_BATCH_BYTES) throw new Error(TOO_LARGE);
  }
  return Buffer.from(lz4Output.subarray(0, size));
}

function unzstd(bytes: Buffer): Buffer {
  // The limit only reserves address space. On any failure, the decoder returns no bytes.
  const { buffer, length } = zstd.decode(bytes, MAX_BATCH_BYTES);
  if (length === 0) throw new Error(`it is damaged, or ${TOO_LARGE}`);
  return Buffer.from(buffer);
}
