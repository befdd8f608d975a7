import { quoteLongIntegers } from './json.js';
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
  /** The first message under each ID that is not on record, by its ID and in order. */
  readonly fresh: Map<string, Message<V>>;
  /** For the first so many entries: the message if it is fresh, a rejection to park, or a duplicate. */
  readonly fates: (Entry<V> | 'duplicate')[];
}

/** The duplicate-versus-conflict check, against the record and against earlier entries. */
export function triage<V>(
  entries: readonly Entry<V>[],
  known: ReadonlyMap<string, Marker>,
): Triage<V> {
  const fresh = new Map<string, Message<V>>();
  const rejected = new Set<string | undefined>();
  const fields = new Map<string, Fields>();
  const fates: Triage<V>['fates'] = [];
  for (const entry of entries) {
    const first =
      entry.id === undefined ? undefined : (markerOf(entry, known) ?? fresh.get(entry.id));
    if (first && repeats(entry, first.content)) fates.push('duplicate');
    else if (entry.kind === 'rejection') {
      rejected.add(entry.id);
      fates.push(entry);
    } else if (first) {
      // Read once, since any number of small messages can conflict with one large one.
      const firstFields = fields.get(entry.id) ?? fieldsOf(first.content);
      fields.set(entry.id, firstFields);
      fates.push(conflict(entry, firstFields));
    } else {
      // Rejections are announced last, so a corrected message waits for the next transaction.
      if (rejected.has(entry.id)) break;
      fresh.set(entry.id, entry);
      fates.push(entry);
    }
  }
  return { fresh, fates };
}

/** The marker under the entry's ID, unless it is the entry's own from an earlier try. */
function markerOf(entry: Entry, known: ReadonlyMap<string, Marker>): Marker | undefined {
  const marker = known.get(entry.id as string);
  if (marker?.outcome !== 'pending') return marker;
  const isOwn = 'lease' in entry || (entry.retry?.failedId === entry.id && !entry.retry?.newId);
  return isOwn ? undefined : marker;
}

/** A message under a new ID is no repeat of the event that has that ID, however alike they are. */
function repeats({ content, formerContent, retry }: Entry, first: string): boolean {
  return (first === content || first === formerContent) && retry?.newId === undefined;
}

/** A content's top-level fields, each as JSON. */
type Fields = ReadonlyMap<string, string>;

function conflict({ id, content, delivery, retry }: Message, first: Fields): Rejection {
  const fields = differences(first, fieldsOf(content)).join(', ') || 'content';
  const detail =
    retry?.newId === undefined
      ? `the ID was first used with other content; differs in: ${fields}`
      : ID_IS_TAKEN;
  return { kind: 'rejection', reason: 'conflict', detail, id, content, delivery, retry };
}

export const ID_IS_TAKEN = 'that ID is taken by another event';

/** The top-level fields in which two contents differ. */
export function differingFields(first: string, second: string): string[] {
  return differences(fieldsOf(first), fieldsOf(second));
}

function differences(a: Fields, b: Fields): string[] {
  if (a.size === 0) return [];
  return [...new Set([...a.keys(), ...b.keys()])]
    .filter((name) => a.get(name) !== b.get(name))
    .sort();
}

function fieldsOf(content: string): Fields {
  const value: unknown = JSON.parse(quoteLongIntegers(content));
  const entries = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  return new Map(entries.map(([name, field]) => [name, JSON.stringify(field)]));
}
