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
  /** For the first so many entries: the message if it is fresh, a rejection to park, or a duplicate. */
  readonly fates: (Entry<V> | 'duplicate')[];
}

/** The duplicate-versus-conflict check, against the record and against earlier entries. */
export function triage<V>(
  entries: readonly Entry<V>[],
  known: ReadonlyMap<string, Marker>,
): Triage<V> {
  const fresh: Message<V>[] = [];
  const earlier = new Map<string, Message<V>>();
  const rejected = new Set<string | undefined>();
  const fields = new Map<string, Fields>();
  const fates: Triage<V>['fates'] = [];
  for (const entry of entries) {
    if (entry.kind === 'rejection') {
      rejected.add(entry.id);
      fates.push(entry);
      continue;
    }
    const first = entry.lease ? undefined : (known.get(entry.id) ?? earlier.get(entry.id));
    if (first?.content === entry.content) fates.push('duplicate');
    else if (first) {
      // Read once, since any number of small messages can conflict with one large one.
      const firstFields = fields.get(entry.id) ?? fieldsOf(first.content);
      fields.set(entry.id, firstFields);
      fates.push(conflict(entry, firstFields));
    } else {
      // Rejections are announced last, so a corrected message waits for the next transaction.
      if (rejected.has(entry.id)) break;
      earlier.set(entry.id, entry);
      fresh.push(entry);
      fates.push(entry);
    }
  }
  return { fresh, fates };
}

/** A content's top-level fields, each as JSON. */
type Fields = ReadonlyMap<string, string>;

function conflict({ id, content, delivery }: Message, first: Fields): Rejection {
  const fields = differences(first, fieldsOf(content)).join(', ') || 'content';
  const detail = `the ID was first used with other content; differs in: ${fields}`;
  return { kind: 'rejection', reason: 'conflict', detail, id, content, delivery };
}

/** The top-level fields in which two contents differ. */
export function differingFields(first: string, second: string): string[] {
  return differences(fieldsOf(first), fieldsOf(second));
}

function differences(a: Fields, b: Fields): string[] {
  return [...new Set([...a.keys(), ...b.keys()])]
    .filter((name) => a.get(name) !== b.get(name))
    .sort();
}

function fieldsOf(content: string): Fields {
  const value: unknown = JSON.parse(content);
  const entries = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  return new Map(entries.map(([name, field]) => [name, JSON.stringify(field)]));
}
