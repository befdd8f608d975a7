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

const lz4Frame = (...blocks) =>
  Buffer.from([
    ...[0x04, 0x22, 0x4d, 0x18, 0x40, 0x40, 0xc0],
    ...blocks.flatMap((block) => [block.length, 0, 0, 0, ...block]),
    ...[0, 0, 0, 0],
  ]);

test('an LZ4 block may repeat bytes of the block before', () => {
  const frame = lz4Frame([0x30, ...Buffer.from('cup')], [0x03, 3, 0, 0x10, ...Buffer.from('!')]);
  expect(`${decompress(3, frame)}`).toBe('cupcupcupc!');
});

test.for([
  ['repeats what is not written yet', [0x1f, 65, 0, 0, 20, 0x10, 66]],
  ['repeats from before the start', [0x1f, 65, 200, 0, 20, 0x10, 66]],
  ['lacks its literals', [0xf0, 20, 65]],
  ['ends inside a repeat', [0x10, 65, 1]],
])("an LZ4 block that %s is refused, not filled with an earlier batch's bytes", ([, block]) => {
  decompress(3, compressFrameSync(mixed));
  expect(() => decompress(3, lz4Frame(block))).toThrow('it is damaged');
});
