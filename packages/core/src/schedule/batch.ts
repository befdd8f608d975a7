// Which of the waiting entries go in the next transaction.
import { type Entry, sizeOf, weightOf } from '../commit/message.js';
import type { BatchLimits } from '../commit/store.js';

/** The order keys and IDs that open transactions have. An inbox's schedulers may share one. */
export class HeldKeys {
  readonly names = new Set<string | undefined>();
  /** Each is called when keys and IDs have been released. */
  readonly listeners = new Set<() => void>();

  hold(batch: readonly Entry[]): void {
    for (const entry of batch) addNames(this.names, entry);
  }

  release(batch: readonly Entry[]): void {
    for (const { id, orderKey } of batch) {
      this.names.delete(id);
      this.names.delete(orderKey);
    }
  }
}

function addNames(names: Set<string | undefined>, { id, orderKey }: Entry): void {
  if (id !== undefined) names.add(id);
  if (orderKey !== undefined) names.add(orderKey);
}

/** The longest prefix of `entries` within the limits. It always includes the first entry. */
export function firstBatch<V>(entries: readonly Entry<V>[], limits: BatchLimits): Entry<V>[] {
  let { messages, bytes, weight } = limits;
  let count = 0;
  for (const entry of entries) {
    bytes -= sizeOf(entry);
    weight -= weightOf(entry);
    messages = Math.min(messages, entry.largestBatch ?? messages);
    if (count > 0 && (count >= messages || bytes < 0 || weight < 0)) break;
    count++;
  }
  return entries.slice(0, count);
}

/**
 * The oldest entries that can run beside the open transactions. An entry is skipped if it shares a
 * key or an ID with an open transaction, or with an entry that was skipped before it. Only one
 * lane's share of the keys is taken, so that the other free lanes get some.
 */
export function freeAmong<V>(
  waiting: readonly Entry<V>[],
  { names: held }: HeldKeys,
  most: number,
  freeLanes: number,
): Entry<V>[] {
  const groupOf = (entry: Entry): string | Entry => entry.orderKey ?? entry;
  const freeGroups = (): number =>
    new Set(waiting.filter(({ orderKey }) => !held.has(orderKey)).map(groupOf)).size;
  const share = freeLanes > 1 && most > 1 ? Math.ceil(freeGroups() / freeLanes) : Infinity;
  const groups = new Set<string | Entry>();
  const passed = new Set<string | undefined>();
  const free: Entry<V>[] = [];
  const isTaken = (name: string | undefined): boolean => held.has(name) || passed.has(name);
  const callersIds = new Set<string | undefined>();
  for (const entry of waiting) {
    if (free.length === most) break;
    const isInShare = groups.size < share || groups.has(groupOf(entry));
    if (!isInShare || isTaken(entry.orderKey) || isTaken(entry.id) || callersIds.has(entry.id)) {
      addNames(passed, entry);
      continue;
    }
    free.push(entry);
    groups.add(groupOf(entry));
    // Two callers with one ID go in separate batches: if the first fails, the second is no
    // duplicate.
    if (entry.kind === 'message' && entry.caller) callersIds.add(entry.id);
  }
  return free;
}

/** Takes `batch`, which is in the same order, out of `waiting`. */
export function remove<V>(waiting: Entry<V>[], batch: readonly Entry<V>[]): void {
  let kept = 0;
  for (let taken = 0; taken < batch.length; ) {
    const entry = waiting[kept + taken] as Entry<V>;
    if (entry === batch[taken]) taken++;
    else waiting[kept++] = entry;
  }
  waiting.splice(kept, batch.length);
}
