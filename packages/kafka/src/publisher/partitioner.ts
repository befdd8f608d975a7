const SEED = 0x9747b28c;
const MIX = 0x5bd1e995;
const scratch = Buffer.allocUnsafeSlow(4096);

/** The partition that Java's producer picks for this key: murmur2 of its UTF-8 bytes. */
export function partitionFor(key: string, partitionCount: number): number {
  const bytes = key.length * 3 <= scratch.length ? scratch : Buffer.allocUnsafe(key.length * 3);
  const length = bytes.write(key);
  const tail = length % 4;
  let hash = SEED ^ length;
  for (let at = 0; at < length - tail; at += 4) {
    const word = Math.imul(bytes.readInt32LE(at), MIX);
    hash = Math.imul(hash, MIX) ^ Math.imul(word ^ (word >>> 24), MIX);
  }
  if (tail > 0) hash = Math.imul(hash ^ bytes.readUIntLE(length - tail, tail), MIX);
  hash = Math.imul(hash ^ (hash >>> 13), MIX);
  return ((hash ^ (hash >>> 15)) & 0x7fffffff) % partitionCount;
}
