import { randomBytes } from 'node:crypto';
import { compressFrameSync } from 'lz4-napi';
import { describe, expect, test } from 'vitest';
import { decompress, loadCodecs } from '../src/records/codecs.js';
import { CODECS } from './compressed.js';

await loadCodecs();
const LIMIT = 64 * 1024 * 1024;
const mixed = Buffer.concat([randomBytes(200_000), Buffer.alloc(300_000, 'a cup, a plate')]);

describe.each(Object.entries(CODECS))('%s', (_, { number, compress }) => {
  test('a batch may expand to 64 MiB and no more, and outlives the next', () => {
    const first = decompress(number, compress(mixed));
    const largest = Buffer.alloc(LIMIT, 'cup');
    expect(decompress(number, compress(largest)).equals(largest)).toBe(true);
    const larger = compress(Buffer.alloc(LIMIT + 1, 'cup'));
    expect(() => decompress(number, larger)).toThrow('expands to more than 64 MiB');
    expect(first.equals(mixed)).toBe(true);
  });

  test('what is cut short or not compressed is refused', () => {
    expect(() => decompress(number, compress(mixed).subarray(0, -20))).toThrow();
    expect(() => decompress(number, Buffer.from('plain text, as it was written'))).toThrow();
  });
});

test("the limit covers all the blocks of Java's snappy", () => {
  const block = CODECS.snappy.compress(Buffer.alloc(LIMIT / 2 + 1));
  const length = Buffer.alloc(4);
  length.writeUInt32BE(block.length);
  const header = Buffer.from('\x82SNAPPY\0'.padEnd(16, '\0'), 'latin1');
  const framed = Buffer.concat([header, length, block, length, block]);
  expect(() => decompress(2, framed)).toThrow('expands to more than 64 MiB');
});

test('an LZ4 frame may have checksums', () => {
  const frame = compressFrameSync(mixed, { blockChecksums: true, contentChecksum: true });
  expect(frame.readUInt8(4) & 0x14).toBe(0x14);
  expect(decompress(3, frame).equals(mixed)).toBe(true);
});
