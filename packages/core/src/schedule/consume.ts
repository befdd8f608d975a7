import { Unacknowledged } from '../commit/acknowledge.js';
import type { Source, SourceContext, Subscription } from '../commit/source.js';
import { Backoff } from '../support/clock.js';
import { SettingsError, StoreError } from '../support/errors.js';
import { Wakeup } from '../support/mailbox.js';
import type { Loop } from '../support/poll.js';
import { unlessAborted, untilAborted } from '../support/race.js';
import { type RosterStore, WorkerRoster } from '../support/roster.js';
import { type Scheduled, Scheduler } from './scheduler.js';

export interface ConsumeOptions<V> extends Loop, Omit<SourceContext, 'warn' | 'roster'> {
  readonly source: Source;
  readonly roster?: RosterStore | undefined;
  readonly inbox: Scheduled<V>;
  /** If given, the loop returns once the broker has no backlog and this resolves to true. */
  readonly untilIdle?: (() => Promise<boolean>) | undefined;
}

const IDLE_CHECK_MS = 100;
/** Small enough that decoding never keeps the database waiting for its next statement. */
const DECODE_CHUNK = 500;
/** The chunk for a handler that is called once per message, and sends statements more often. */
const SMALL_DECODE_CHUNK = 16;
/** The batches that each lane receives and decodes ahead, including the open one. */
const BATCHES_AHEAD = 3;

/**
 * Commits first and acknowledges last, until told to stop. It reconnects to the broker and waits
 * for the database without limit, and rejects only on a SettingsError or a bug.
 */
export async function consume<V>(options: ConsumeOptions<V>): Promise<void> {
  const { source, defaultGroup, ordered, acceptsCompaction, clock, observe, stop } = options;
  const warn: SourceContext['warn'] = (message, details, kind) =>
    observe({ type: 'warning', message, details, ...(kind === 'gap' && { isGap: true }) });
  const backoff = new Backoff(clock);

  /** Aborts `broken`, with the reason, if the subscription ended before its work did. */
  async function subscribeOnce(broken: AbortController): Promise<void> {
    const roster = options.roster && new WorkerRoster(options.roster, clock, observe, broken);
    const open = (): Promise<Subscription> =>
      source.open({ defaultGroup, ordered, acceptsCompaction, roster, warn });
    const subscription = await openUnless(stop, open).catch((error) => broken.abort(error));
    try {
      if (!subscription) return;
      observe({ type: 'subscribed', source: source.description });
      await drain(subscription, options, broken, () => backoff.reset());
    } finally {
      // The subscription closes first, so that the next worker to get the turn finds the messages.
      await subscription?.close();
      await roster?.close();
    }
  }

  while (!stop.aborted) {
    const broken = new AbortController();
    await subscribeOnce(broken);
    if (!broken.signal.aborted) return;
    const error: unknown = broken.signal.reason;
    if (error instanceof SettingsError) throw error;
    observe({ type: 'fault', part: error instanceof StoreError ? 'database' : 'broker', error });
    await backoff.wait(stop);
  }
}

/** Joining a group can take a minute, and a stop does not wait for that. */
async function openUnless(
  stop: AbortSignal,
  open: () => Promise<Subscription>,
): Promise<Subscription | undefined> {
  const opening = open();
  const opened = await unlessAborted(stop, opening);
  if (opened) return opened;
  opening.then((late) => late.close()).catch(() => undefined);
  return undefined;
}

/** Feeds one subscription to a scheduler, until the work is to end or the subscription breaks. */
async function drain<V>(
  subscription: Subscription,
  { inbox, clock, observe, stop, untilIdle }: ConsumeOptions<V>,
  broken: AbortController,
  onProgress: () => void,
): Promise<void> {
  const breakOff = (error: unknown): void => broken.abort(error);
  const inHand = new Unacknowledged(subscription);
  const room = new Wakeup();
  const scheduler = new Scheduler(inbox, {
    clock,
    observe,
    onSettled(entries) {
      inHand.committed(entries).then(onProgress, breakOff);
      room.notify();
    },
  });

  async function receive(ending: AbortSignal): Promise<void> {
    const chunk = inbox.limits.ms === undefined ? DECODE_CHUNK : SMALL_DECODE_CHUNK;
    const round = inbox.limits.messages * (inbox.lanes ?? 1);
    /** The free room needed to receive again. Each small refill would cost a crash note's write. */
    let least = 1;
    while (!ending.aborted) {
      const { bytes, weight } = inbox.limits;
      const free = BATCHES_AHEAD * round - inHand.count;
      const isHeavy =
        inHand.bytes >= BATCHES_AHEAD * bytes || inHand.weight >= BATCHES_AHEAD * weight;
      const isFull = isHeavy || free < least;
      least = isFull ? Math.min(round, DECODE_CHUNK) : 1;
      if (isFull) {
        await room.wait(ending);
        continue;
      }
      const deliveries = await subscription.receive(Math.min(free, chunk), ending);
      const entries = await inbox.decode(deliveries, ending);
      if (ending.aborted) return;
      inHand.add(entries);
      scheduler.add(entries);
      await clock.yieldToIo();
    }
  }

  async function isIdle(restOfWorkDone: () => Promise<boolean>): Promise<boolean> {
    if (inHand.count > 0) return false;
    await inHand.sent;
    const backlog = await subscription.backlog().catch(breakOff);
    return backlog === 0 && (await restOfWorkDone()) && inHand.count === 0;
  }

  const running = scheduler.run([stop, broken.signal], async (ending) => {
    receive(ending).catch(breakOff);
    if (!untilIdle) return untilAborted(ending);
    do await clock.sleep(IDLE_CHECK_MS, ending);
    while (!ending.aborted && !(await isIdle(untilIdle).catch(() => false)));
  });
  await running.finally(() => inHand.sent.catch(breakOff));
}
