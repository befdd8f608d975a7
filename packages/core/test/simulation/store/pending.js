// Stored messages inside a batch's transaction, as in packages/postgres/src/inbox/pending.ts.
import { StaleReadError, StoreError } from '@acklast/core';
import { asHold, KeyQueues } from './key-queues.js';
import { UNLEASED } from './leases.js';
import { settleMarker } from './markers.js';
import { fingerprint } from './parking.js';

const LOCK_ROUNDS = 40;

export const holdsKey = (result) => result.kind === 'parked' && result.orderKey !== undefined;

export class Pending {
  #world;
  #session;
  #queues;

  constructor(world, session) {
    this.#world = world;
    this.#session = session;
    this.#queues = new KeyQueues(world, session);
  }

  /** The fence. */
  holds({ position, holder }) {
    const row = this.#session.get('pending', position);
    return row?.holder === holder;
  }

  /** Adds each entry that has lost its lease to `gone`, and returns those that must wait. */
  async queuedAmong(entries, gone) {
    for (const { lease, orderKey } of entries)
      if (!lease && orderKey !== undefined) await this.#session.share(orderKey);
    const stored = [...this.#session.rows('pending'), ...this.#queues.dueTimers()];
    const storedKeys = new Set(stored.map((row) => row.orderKey));
    storedKeys.delete(undefined);
    const queued = new Set();
    const holders = new Map();
    for (const entry of entries) {
      const { lease, orderKey } = entry;
      const isHeld = lease && this.holds(lease);
      const waits = isHeld && this.#session.get('pending', lease.position)?.waiting;
      if (lease) this.#session.leases.push(lease.holder);
      if (!lease) {
        if (storedKeys.has(orderKey)) queued.add(entry);
      } else if (!isHeld) {
        gone.add(entry);
        holders.delete(orderKey);
      } else if (waits && holders.get(orderKey) !== lease.holder) queued.add(entry);
      else holders.set(orderKey, lease.holder);
    }
    return queued;
  }

  /** Records results that put messages in or take them out. `places` are those that retries held. */
  async write(handled, places) {
    const session = this.#session;
    const queues = this.#queues;
    const keys = new Set(handled.flatMap(([entry]) => entry.orderKey ?? []));
    if (keys.size > 0) await session.statement(() => queues.lock());
    await session.withLockTimeout(200, async () => {
      if (!handled[0][0].lease)
        queues.admit(queues.dueTimers().filter(({ orderKey }) => keys.has(orderKey)));
      for (const [entry, result] of handled) {
        if (entry.lease) await this.#endLease(entry, result);
        else this.#insert(entry, result, places.get(entry.retry?.fingerprint));
      }
      queues.letThrough(keys);
    });
  }

  #insert({ id, orderKey, delivery }, result, position) {
    const row = { position, id, orderKey, delivery };
    this.#queues.add(this.#rowAfter(row, result));
  }

  async #endLease({ id, lease }, result) {
    const session = this.#session;
    // It polls, and so is in no lock's queue for a deadlock check to find.
    for (let round = 1; this.holds(lease) && !session.tryLock('pending', lease.position); round++) {
      if (round === LOCK_ROUNDS) throw new StoreError('a stored message is being cancelled');
      await this.#world.time.sleep(5);
    }
    if (!this.holds(lease)) throw new StaleReadError('a message was cancelled or taken over');
    const row = session.get('pending', lease.position);
    session.put('pending', lease.position, row && this.#rowAfter(row, result));
    if (result.kind === 'applied' || result.kind === 'refused')
      await settleMarker(session, id, result);
  }

  #rowAfter(row, result) {
    if (holdsKey(result)) return asHold(row, fingerprint(result));
    if (result.kind !== 'stored') return undefined;
    const { tries, delayMs, error } = result;
    return { ...row, ...UNLEASED, tries, error, runAt: this.#world.time.now + delayMs };
  }
}
