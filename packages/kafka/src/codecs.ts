import { gunzipSync } from 'node:zlib';
import { Decompress as ZstdStream } from 'fzstd';
import { decompressFrameSync } from 'lz4-napi';
import { uncompressSync } from 'snappy';

const MAX_BATCH_MIB = 64;
const MAX_BATCH_BYTES = MAX_BATCH_MIB * 1024 * 1024;
const TOO_LARGE = `it expands to more than ${MAX_BATCH_MIB} MiB`;
const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1');
const XERIAL_HEADER_BYTES = 16;

/** Indexed by the codec's number in a record batch. */
const CODECS: readonly ((bytes: Buffer) => Buffer)[] = [
  (bytes) => bytes,
  gunzip,
  unsnappy,
  (bytes) => decompressFrameSync(bytes),
  unzstd,
];

export function decompress(codec: number, bytes: Buffer): Buffer {
  const expanded = CODECS[codec]?.(bytes);
  if (!expanded) throw new Error(`it uses the unknown compression ${codec}`);
  if (codec > 0 && expanded.length > MAX_BATCH_BYTES) throw new Error(TOO_LARGE);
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
  if (!XERIAL_MAGIC.equals(bytes.subarray(0, XERIAL_MAGIC.length))) {
    return uncompressSync(bytes) as Buffer;
  }
  const blocks: Buffer[] = [];
  for (let at = XERIAL_HEADER_BYTES; at < bytes.length; ) {
    const end = at + 4 + bytes.readUInt32BE(at);
    blocks.push(uncompressSync(bytes.subarray(at + 4, end)) as Buffer);
    at = end;
  }
  return Buffer.concat(blocks);
}

function unzstd(bytes: Buffer): Buffer {
  const blocks: Uint8Array[] = [];
  let size = 0;
  new ZstdStream((block) => {
    size += block.length;
    if (size > MAX_BATCH_BYTES) throw new Error(TOO_LARGE);
    blocks.push(block);
  }).push(bytes, true);
  return Buffer.concat(blocks);
}
