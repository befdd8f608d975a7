import {
  afterCrashes,
  type Entry,
  type Inbox,
  LeaseLostError,
  type Message,
  type Observer,
  poll,
  Settler,
  StoreError,
  type Wakeup,
  withHeartbeat,
} from '@acklast/core';
import { systemClock as clock } from '../clock.js';
import type { Database } from '../database/port.js';
import { deliveryOf } from '../inbox/envelope.js';
import { type Claimed, claim, pardon, renewLeases } from '../inbox/pending.js';
import type { InboxSettings } from './settings.js';

export interface StoredWork<M> {
  readonly database: Database;
  readonly name: string;
  readonly settings: InboxSettings;
  /** Runs the user's handler. */
  readonly inbox: Inbox<M>;
  /** Whether the handler takes many messages in one call. */
  readonly batched: boolean;
  readonly abandon: AbortSignal;
}

const POLL_MS = 200;

/** Takes RECEIVED messages, and those whose lease has expired, through to a verdict. */
export async function workStored<M>(
  work: StoredWork<M>,
  stop: AbortSignal,
  observe: Observer,
  changed: Wakeup,
): Promise<void> {
  const { database, name, settings, batched } = work;
  const running = new Set<Promise<void>>();
  let bug: { readonly error: unknown } | undefined;
  let endings = 0;

  function start(claimed: readonly Claimed[]): Promise<void> {
    const job = handleClaimed(work, claimed, observe)
      .catch((error: unknown) => {
        bug ??= { error };
      })
      .finally(() => {
        running.delete(job);
        endings++;
        changed.notify();
      });
    running.add(job);
    return job;
  }

  async function dispatch(): Promise<true> {
    if (bug) throw bug.error;
    const endedBefore = endings;
    const free = settings.concurrency - running.size;
    const limit = batched ? settings.batchSize : free;
    const options = { limit, leaseMs: settings.leaseMs, idle: running.size === 0 };
    const claimed = free > 0 ? await claim(database, name, options) : [];
    // A message that was in hand when a worker died runs alone, so that nothing else is blamed.
    if (claimed[0]?.takenOver) await start(claimed);
    else if (claimed.length === 0) {
      if (endings === endedBefore) await changed.waitUpTo(clock, POLL_MS, stop);
    } else if (batched) void start(claimed);
    else for (const one of claimed) void start([one]);
    return true;
  }

  await poll(dispatch, { everyMs: POLL_MS, clock, observe, stop });
  await Promise.all(running);
  if (bug) throw bug.error;
}

async function handleClaimed<M>(
  { database, settings, inbox, abandon }: StoredWork<M>,
  claimed: readonly Claimed[],
  observe: Observer,
): Promise<void> {
  const tokens = claimed.map((each) => each.token);
  let cutOff = false;
  const settler = new Settler(inbox, clock, observe);
  const renew = (): Promise<void> =>
    renewLeases(database, tokens, settings.leaseMs).catch(() => {
      cutOff = true;
    });

  async function settleAll(): Promise<void> {
    const decoded = await inbox.decode(claimed.map(deliveryOf));
    let rest = claimed.map((each, index) => leased(each, decoded[index] as Entry<M>, settings));
    while (rest.length > 0) {
      const settlement = await settler.next(rest, abandon);
      if (!settlement) return;
      rest = rest.slice(settlement.count);
    }
  }

  try {
    await withHeartbeat(clock, settings.leaseMs / 3, renew, settleAll);
  } catch (error) {
    if (!(error instanceof LeaseLostError)) throw error;
    observe({ type: 'warning', message: error.message, details: { eventId: claimed[0]?.id } });
    if (!cutOff) return;
    await pardon(database, tokens).catch((fault: unknown) => {
      if (!(fault instanceof StoreError)) throw fault;
    });
  }
}

function leased<M>(claimed: Claimed, entry: Entry<M>, { retry }: InboxSettings): Message<M> {
  const { id, content, token, tries, crashes, orderKey } = claimed;
  const accepted = entry.kind === 'message';
  return {
    kind: 'message',
    id,
    content,
    // The schema may have changed since the message was stored. A failed message is never run.
    value: accepted ? entry.value : (undefined as M),
    failure: accepted ? afterCrashes(crashes, retry) : { error: entry.detail, final: true },
    weight: 1,
    delivery: entry.delivery,
    orderKey: orderKey ?? undefined,
    lease: { token, tries },
  };
}
