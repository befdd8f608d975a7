import { gunzipSync } from 'node:zlib';
import * as zstd from '@bokuweb/zstd-wasm';
import { decompressFrameSync } from 'lz4-napi';
import { uncompressSync } from 'snappy';

const MAX_BATCH_MIB = 64;
const MAX_BATCH_BYTES = MAX_BATCH_MIB * 1024 * 1024;
const TOO_LARGE = `it expands to more than ${MAX_BATCH_MIB} MiB`;
const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1');
const XERIAL_HEADER_BYTES = 16;
const ZSTD_OUTPUT_TOO_SMALL = 'code -70';

/** Indexed by the codec's number in a record batch. */
const CODECS: readonly ((bytes: Buffer) => Buffer)[] = [
  (bytes) => bytes,
  gunzip,
  unsnappy,
  (bytes) => decompressFrameSync(bytes),
  unzstd,
];

let loading: Promise<void> | undefined;

/** Must have resolved before the first `decompress`. */
export function loadCodecs(): Promise<void> {
  loading ??= zstd.init();
  return loading;
}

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
  try {
    // The limit only reserves address space in the WebAssembly heap.
    const { buffer, byteOffset, length } = zstd.decompress(bytes, {
      defaultHeapSize: MAX_BATCH_BYTES,
    });
    return Buffer.from(buffer, byteOffset, length);
  } catch (error) {
    throw String(error).endsWith(ZSTD_OUTPUT_TOO_SMALL) ? new Error(TOO_LARGE) : error;
  }
}
