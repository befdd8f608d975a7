import { Readable } from 'node:stream';
import { describeError, type OutgoingMessage, type Parked, type Publisher } from '@acklast/core';
import { decodeStockEvent, publishKey } from '@acklast/core/stock';
import { type NumberedLine, readLines } from './input/json-lines.js';

export interface PublishListener {
  /** A line that the ledger will park. It is sent all the same. */
  onFlaw(line: number, parked: Parked): void;
  onConfirmed(messages: number): void;
}

interface Part {
  readonly messages: OutgoingMessage[];
  readonly lastLine: number;
}

/** How many chunks of the input are read and keyed while the broker confirms those before them. */
const PARTS_AHEAD = 8;

/** Sends JSON Lines in order, and returns how many messages the broker confirmed. */
export async function publishLines(
  input: AsyncIterable<Buffer>,
  publisher: Publisher,
  { onFlaw, onConfirmed }: PublishListener,
): Promise<number> {
  // A message has no `id`: a broker would drop a reused one, and the ledger must see a conflict.
  function toMessage({ number, payload }: NumberedLine): OutgoingMessage {
    const entry = decodeStockEvent({ payload });
    if (entry.kind === 'parked') onFlaw(number, entry);
    return { payload, key: publishKey(entry) };
  }
  async function* readParts(): AsyncGenerator<Part> {
    for await (const lines of readLines(input)) {
      yield { messages: lines.map(toMessage), lastLine: lines.at(-1)?.number ?? 0 };
    }
  }

  await publisher.publish([]);
  const parts = Readable.from(readParts(), { highWaterMark: PARTS_AHEAD });
  let confirmed = 0;
  let confirmedLine = 0;
  let sending = false;
  try {
    for await (const first of parts) {
      const ready: Part[] = [first];
      for (let left = parts.readableLength; left > 0; left--) ready.push(parts.read());
      const messages = ([] as OutgoingMessage[]).concat(...ready.map((part) => part.messages));
      sending = true;
      await publisher.publish(messages);
      sending = false;
      confirmed += messages.length;
      confirmedLine = ready.at(-1)?.lastLine ?? confirmedLine;
      onConfirmed(confirmed);
    }
    return confirmed;
  } catch (error) {
    const known = confirmedLine ? `confirmed up to line ${confirmedLine}` : 'no line is confirmed';
    const rest = sending ? '; later lines may have arrived, and sending them again is safe' : '';
    throw new Error(`${describeError(error)}; ${known}${rest}`, { cause: error });
  }
}
