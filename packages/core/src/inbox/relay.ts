import type { OutgoingMessage, Publisher } from './broker.js';
import { Backoff, type Clock, withHeartbeat } from './clock.js';
import { PartlyConfirmedError, SettingsError } from './errors.js';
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
  /** Removes all of them but those in `unsent`. */
  remove(unsent: ReadonlySet<OutgoingMessage>): Promise<void>;
  /** As `take`, for the messages after these that were waiting when the first page was taken. */
  next(): Promise<OutboxPage | undefined>;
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
    let page = publisher && (await outbox.take());
    if (!publisher || !page) return false;
    leading = true;
    const stuckKeys = new Set<string>();
    let failure: PartlyConfirmedError | undefined;
    while (page) {
      failure = (await send(page, publisher, stuckKeys)) ?? failure;
      // What is stuck at the head of the outbox must not hold up the other keys behind it.
      page = failure?.confined && !stop.aborted ? await page.next() : undefined;
    }
    if (failure) throw failure;
    return true;
  }

  /** Sends and removes what it can of a page, and adds the keys that got stuck to `stuckKeys`. */
  async function send(
    page: OutboxPage,
    publisher: Publisher,
    stuckKeys: Set<string>,
  ): Promise<PartlyConfirmedError | undefined> {
    const isStuck = ({ key }: OutgoingMessage): boolean => key !== undefined && stuckKeys.has(key);
    const free = page.messages.filter((message) => !isStuck(message));
    const renew = (): Promise<void> => outbox.renew();
    const failure = await withHeartbeat(clock, outbox.leaseMs / 4, renew, async () => {
      await publisher.publish(free);
      return undefined;
    }).catch((error) =>
      error instanceof PartlyConfirmedError ? error : new PartlyConfirmedError(error, free),
    );

    // A confirmed message that overtook one of its key goes again, so that the key ends in order.
    const unsent = new Set(failure?.unconfirmed);
    for (const message of page.messages) {
      if (isStuck(message)) unsent.add(message);
      else if (message.key !== undefined && unsent.has(message)) stuckKeys.add(message.key);
    }
    await page.remove(unsent);
    const count = page.messages.length - unsent.size;
    if (count > 0) observe({ type: 'relayed', count });
    return failure;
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
      // The database's. A destination's refusal comes wrapped, since consuming can go on without it.
      if (error instanceof SettingsError) throw error;
      observe({ type: 'fault', part: 'outbox', error });
      await stepDown();
      await backoff.wait(stop);
    }
  }
  await stepDown();
}
