import type { OutgoingMessage, Publisher } from './broker.js';
import { Backoff, type Clock, withHeartbeat } from './clock.js';
import type { Wakeup } from './mailbox.js';
import type { Observer } from './observer.js';

/** One relay's view of an inbox's outbox. A lease keeps other relays out while it works. */
export interface Outbox<Destination> {
  readonly leaseMs: number;
  /** Where the waiting messages are bound, or undefined if none is waiting. */
  waiting(): Promise<{ readonly destination: Destination } | undefined>;
  /** Takes the lease and reads the oldest messages, unless another relay holds the lease. */
  take(): Promise<OutboxPage | undefined>;
  renew(): Promise<void>;
  release(): Promise<void>;
}

export interface OutboxPage {
  readonly messages: readonly OutgoingMessage[];
  remove(): Promise<void>;
}

export interface RelayOptions<Destination> {
  readonly outbox: Outbox<Destination>;
  /** Undefined if this process cannot reach the destination, which leaves it to another. */
  readonly publisherFor: (destination: Destination) => Publisher | undefined;
  /** Notified after a commit in this process, so that its messages need not wait for a poll. */
  readonly committed: Wakeup;
  readonly clock: Clock;
  readonly observe: Observer;
  readonly stop: AbortSignal;
}

const POLL_MS = 250;

/** Publishes the outbox, oldest first, and removes only what the broker has confirmed. */
export async function relay<Destination>(options: RelayOptions<Destination>): Promise<void> {
  const { outbox, publisherFor, committed, clock, observe, stop } = options;
  const backoff = new Backoff(clock);
  let leading = false;

  async function relayOnce(): Promise<boolean> {
    const waiting = await outbox.waiting();
    const publisher = waiting && publisherFor(waiting.destination);
    const page = publisher && (await outbox.take());
    if (!publisher || !page) return false;
    leading = true;
    const renew = (): Promise<void> => outbox.renew();
    await withHeartbeat(clock, outbox.leaseMs / 4, renew, () => publisher.publish(page.messages));
    await page.remove();
    observe({ type: 'relayed', count: page.messages.length });
    return true;
  }

  async function stepDown(): Promise<void> {
    // If this fails, the lease runs out by itself.
    if (leading) await outbox.release().catch(() => undefined);
    leading = false;
  }

  while (!stop.aborted) {
    try {
      if (!(await relayOnce())) await committed.waitUpTo(clock, POLL_MS, stop);
      backoff.reset();
    } catch (error) {
      observe({ type: 'fault', part: 'outbox', error });
      await stepDown();
      await backoff.wait(stop);
    }
  }
  await stepDown();
}
