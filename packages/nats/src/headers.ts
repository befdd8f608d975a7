import type { OutgoingMessage, TraceContext } from '@acklast/core';

/** What a header cannot carry: control characters, lone surrogates, blanks at an edge, nothing. */
const NOT_PLAIN = /[\p{Cc}\p{Cs}]|^\s|\s$|^$/u;

/** The header block of a message, or '' if it needs none. */
export function writeHeaders({ id, key, trace }: OutgoingMessage): string {
  let lines = '';
  if (id !== undefined) lines += `Nats-Msg-Id: ${NOT_PLAIN.test(id) ? JSON.stringify(id) : id}\r\n`;
  if (key !== undefined) {
    // A header of its own marks the escape, so no key from another producer can look escaped.
    lines += NOT_PLAIN.test(key)
      ? `key: ${JSON.stringify(key)}\r\nkey-encoding: json\r\n`
      : `key: ${key}\r\n`;
  }
  if (trace && !NOT_PLAIN.test(trace.traceparent)) {
    lines += `traceparent: ${trace.traceparent}\r\n`;
    const state = trace.tracestate?.replaceAll('\t', ' ').trim() ?? '';
    if (!NOT_PLAIN.test(state)) lines += `tracestate: ${state}\r\n`;
  }
  return lines && `NATS/1.0\r\n${lines}\r\n`;
}

export function readKey(block: string): string | undefined {
  const key = readHeader(block, '\r\nkey:');
  if (!key?.startsWith('"') || readHeader(block, '\r\nkey-encoding:') !== 'json') return key;
  try {
    return JSON.parse(key) as string;
  } catch {
    return key;
  }
}

/** Go's propagators capitalise the names. */
export function readTrace(block: string): TraceContext | undefined {
  if (!block.includes('raceparent:')) return undefined;
  const traceparent =
    readHeader(block, '\r\ntraceparent:') ?? readHeader(block, '\r\nTraceparent:');
  if (traceparent === undefined) return undefined;
  const tracestate = readHeader(block, '\r\ntracestate:') ?? readHeader(block, '\r\nTracestate:');
  return { traceparent, tracestate };
}

function readHeader(block: string, lineStart: string): string | undefined {
  const found = block.indexOf(lineStart);
  if (found < 0) return undefined;
  let start = found + lineStart.length;
  let end = block.indexOf('\r\n', start);
  if (end < 0) end = block.length;
  while (start < end && isBlank(block.charCodeAt(start))) start++;
  while (end > start && isBlank(block.charCodeAt(end - 1))) end--;
  return block.slice(start, end);
}

function isBlank(code: number): boolean {
  return code === 0x20 || code === 0x09;
}
