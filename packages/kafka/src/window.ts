import { type KafkaDelivery, type RecordBatch, RecordReader } from './batch-reader.js';

const UNREAD_BYTES = 8 * 1024 * 1024;
const HELD_BYTES = 32 * 1024 * 1024;
/** What the bookkeeping for a batch costs, which outweighs a tiny batch. */
const SPAN_BYTES = 256;

/**
 * One spell of owning a partition. Owning it again later makes a new claim, so acknowledgements
 * left over from the old one move an offset that is never committed.
 */
export interface Claim {
  readonly partition: number;
  /** The next offset to fetch. */
  position: number;
  /** Everything below this offset is settled. */
  settled: number;
  committed: number;
}

/** One record batch on its way from the fetch to the acknowledgement. */
interface Span {
  readonly claim: Claim;
  readonly batch: RecordBatch;
  /** A fetch returns whole batches, so records below this offset may lead the first. */
  readonly firstOffset: number;
  /** The memory that it keeps alive. */
  bytes: number;
  reader: RecordReader | undefined;
  unread: number;
  unacknowledged: number;
}

/**
 * The records between fetch and acknowledgement, oldest first. They stay compressed and undecoded
 * until they are taken, so reading ahead costs only the bytes that were fetched.
 */
export class Window {
  readonly #prefetch: number;
  readonly #spans: Span[] = [];
  /** The spans before this index have no record left to take. */
  #reading = 0;
  #unread = 0;
  /** The part of `#bytes` in spans that are not opened yet. */
  #unreadBytes = 0;
  #bytes = 0;
  #held = 0;

  constructor(prefetch: number) {
    this.#prefetch = prefetch;
  }

  /** How many records are taken and not yet acknowledged. */
  get held(): number {
    return this.#held;
  }

  get wantsMore(): boolean {
    const hasRoom = this.#unreadBytes < UNREAD_BYTES && this.#bytes < HELD_BYTES + UNREAD_BYTES;
    return this.#spans.length === 0 || (hasRoom && this.#unread < this.#prefetch);
  }

  /** Appends a partition's next batches and moves its position past them. */
  add(claim: Claim, batches: readonly RecordBatch[]): void {
    for (const batch of batches) {
      if (batch.nextOffset <= claim.position) continue;
      const bytes = batch.bytes.length + SPAN_BYTES;
      this.#spans.push({
        claim,
        batch,
        firstOffset: claim.position,
        bytes,
        reader: undefined,
        unread: batch.count,
        unacknowledged: 0,
      });
      claim.position = batch.nextOffset;
      this.#unread += batch.count;
      this.#bytes += bytes;
      if (batch.count > 0) this.#unreadBytes += bytes;
    }
    this.#release();
  }

  take(max: number): KafkaDelivery[] {
    const deliveries: KafkaDelivery[] = [];
    const limit = Math.min(max, this.#prefetch - this.#held);
    while (deliveries.length < limit) {
      const span = this.#spans[this.#reading];
      if (!span) break;
      if (span.unread > 0) {
        const full = this.#held > 0 && this.#bytes - this.#unreadBytes >= HELD_BYTES;
        if (full && !span.reader) break;
        this.#read(span, deliveries, limit);
      }
      if (span.unread === 0) this.#reading++;
    }
    this.#release();
    return deliveries;
  }

  /** Takes the oldest held deliveries, in order, and moves their claims' settled offsets. */
  acknowledge(deliveries: readonly KafkaDelivery[]): void {
    if (deliveries.length > this.#held) throw new Error('acknowledged more than was received');
    let done = 0;
    for (const span of this.#spans) {
      if (done === deliveries.length) break;
      const count = Math.min(span.unacknowledged, deliveries.length - done);
      if (count === 0) continue;
      done += count;
      span.unacknowledged -= count;
      span.claim.settled = (deliveries[done - 1] as KafkaDelivery).offset + 1;
    }
    this.#held -= done;
    this.#release();
  }

  /** Drops the records not yet taken of claims that have ended. Held ones await their turn. */
  dropUnread(ended: (claim: Claim) => boolean): void {
    for (const span of this.#spans) {
      if (span.unread === 0 || !ended(span.claim)) continue;
      if (!span.reader) this.#unreadBytes -= span.bytes;
      this.#unread -= span.unread;
      span.unread = 0;
    }
    this.#release();
  }

  #read(span: Span, deliveries: KafkaDelivery[], limit: number): void {
    const reader = span.reader ?? this.#open(span);
    const before = deliveries.length;
    let { unread } = span;
    for (; unread > 0 && deliveries.length < limit; unread--) {
      const delivery = reader.next();
      if (delivery.offset >= span.firstOffset) deliveries.push(delivery);
    }
    this.#unread -= span.unread - unread;
    this.#held += deliveries.length - before;
    span.unread = unread;
    span.unacknowledged += deliveries.length - before;
  }

  #open(span: Span): RecordReader {
    span.reader = new RecordReader(span.claim.partition, span.batch.bytes);
    const growth = Math.max(0, span.reader.records.length - span.batch.bytes.length);
    this.#unreadBytes -= span.bytes;
    this.#bytes += growth;
    span.bytes += growth;
    return span.reader;
  }

  /** Settles the finished spans at the front, which steps over markers and aborted records. */
  #release(): void {
    let finished = 0;
    for (const span of this.#spans) {
      if (span.unread > 0 || span.unacknowledged > 0) break;
      span.claim.settled = Math.max(span.claim.settled, span.batch.nextOffset);
      this.#bytes -= span.bytes;
      finished++;
    }
    this.#spans.splice(0, finished);
    this.#reading = Math.max(0, this.#reading - finished);
  }
}
