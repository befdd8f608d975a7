import { gzipSync } from 'node:zlib';
import * as zstd from '@bokuweb/zstd-wasm';
import kafkajs, { type Producer } from 'kafkajs';
import { compressFrameSync } from 'lz4-napi';
import { compressSync } from 'snappy';

await zstd.init();

/** Each codec's number, and a compressor from another library than the adapter's. */
export const CODECS = {
  gzip: { number: 1, compress: (bytes: Buffer) => gzipSync(bytes) },
  snappy: { number: 2, compress: (bytes: Buffer) => compressSync(bytes) },
  lz4: { number: 3, compress: (bytes: Buffer) => compressFrameSync(bytes) },
  zstd: { number: 4, compress: (bytes: Buffer) => Buffer.from(zstd.compress(bytes, 1)) },
};

/** Sends one batch in each codec, with a value that is padded so as to be worth compressing. */
export async function sendCompressed(
  producer: Producer,
  topic: string,
  value: (codec: string) => string,
) {
  for (const [name, { number, compress }] of Object.entries(CODECS)) {
    kafkajs.CompressionCodecs[number] = () => ({
      compress: async ({ buffer }) => compress(buffer),
    });
    const messages = [{ key: name, value: value(name).padEnd(1000) }];
    await producer.send({ topic, compression: number, messages });
  }
}
