import { expect, test } from 'vitest';
import { FrameReader, headerBlock } from '../src/frame-reader.js';

const headers = 'NATS/1.0\r\nkey: é\r\n\r\n';
const size = Buffer.byteLength(headers);
const lookalike = 'MSG a 7 1\r\nx\r\n';
const foreign = `MSG b 77 reply ${lookalike.length}\r\n${lookalike}\r\n`;
const status = 'HMSG inbox 7 16 16\r\nNATS/1.0 503\r\n\r\n\r\n';
const wire = Buffer.from(
  [
    'PING\r\n',
    `HMSG a 7 ack.1 ${size} ${size + 4}\r\n${headers}😀\r\n`,
    foreign,
    'MSG a.b 7 ack.2 0\r\n\r\n',
    status,
    `MSG a 7 ack.3 ${lookalike.length}\r\n${lookalike}\r\n`,
    "-ERR 'MSG 1 2'\r\n",
  ].join(''),
);

function read(chunks: Uint8Array[]) {
  const seen: unknown[] = [];
  const reader = new FrameReader({
    subscriptionId: 7,
    pass: (command) => seen.push(Buffer.from(command).toString()),
    take(frame) {
      const { bytes, subjectBytes, reply, payloadStart, payloadEnd } = frame;
      const payload = bytes.toString('utf8', payloadStart, payloadEnd);
      if (reply) seen.push([subjectBytes, reply, headerBlock(frame), payload]);
      return reply !== '';
    },
  });
  for (const chunk of chunks) reader.read(chunk);
  return seen;
}

test('reads the same commands wherever the socket cuts them', () => {
  const expected = [
    'PING\r\n',
    [1, 'ack.1', headers, '😀'],
    foreign,
    [3, 'ack.2', '', ''],
    status,
    [1, 'ack.3', '', lookalike],
    "-ERR 'MSG 1 2'\r\n",
  ];
  expect(read([...wire].map((byte) => Uint8Array.of(byte)))).toEqual(expected);
  for (let cut = 0; cut <= wire.length; cut++) {
    expect(read([wire.subarray(0, cut), wire.subarray(cut)])).toEqual(expected);
  }
});
