import type { Entry, Message, Rejection } from './message.js';

/** What the inbox has on record under an ID. */
export interface Marker {
  readonly content: string;
  /** `pending` until a handler's transaction has committed: stored for later, or parked as failed. */
  readonly outcome: 'applied' | 'refused' | 'pending';
  readonly reason: string | null;
  /** JSON. */
  readonly detail: string | null;
}

export interface Triage<V> {
  /** The first message under each ID that is not on record. */
  readonly fresh: Message<V>[];
  /** For each entry in order: the message if it is fresh, a rejection to park, or a duplicate. */
  readonly fates: (Entry<V> | 'duplicate')[];
}

/** The duplicate-versus-conflict check, against the record and against earlier entries. */
export function triage<V>(
  entries: readonly Entry<V>[],
  known: ReadonlyMap<string, Marker>,
): Triage<V> {
  const fresh: Message<V>[] = [];
  const earlier = new Map<string, Message<V>>();
  const fates = entries.map((entry) => {
    if (entry.kind === 'rejection') return entry;
    const first = entry.lease ? undefined : (known.get(entry.id) ?? earlier.get(entry.id));
    if (first)
      return first.content === entry.content ? 'duplicate' : conflict(entry, first.content);
    earlier.set(entry.id, entry);
    fresh.push(entry);
    return entry;
  });
  return { fresh, fates };
}

function conflict({ id, content, delivery }: Message, firstContent: string): Rejection {
  const fields = differingFields(firstContent, content).join(', ') || 'content';
  const detail = `the ID was first used with other content; differs in: ${fields}`;
  return { kind: 'rejection', reason: 'conflict', detail, id, content, delivery };
}

/** The top-level fields in which two contents differ. */
export function differingFields(first: string, second: string): string[] {
  const [a, b] = [fieldsOf(first), fieldsOf(second)];
  return [...new Set([...a.keys(), ...b.keys()])]
    .filter((name) => JSON.stringify(a.get(name)) !== JSON.stringify(b.get(name)))
    .sort();
}

function fieldsOf(content: string): Map<string, unknown> {
  const value: unknown = JSON.parse(content);
  return new Map(typeof value === 'object' && value !== null ? Object.entries(value) : []);
}
