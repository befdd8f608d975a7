import type { Handled, Message } from '@acklast/core';
import { TextPool } from '../database/binary-array.js';
import { keyOrder } from '../database/key-order.js';
import { sql, texts } from '../database/sql.js';
import { called, type OrderedWrite } from '../database/writes.js';

export interface Marking {
  readonly inbox: number;
  readonly batch: number;
  /** What a message's marker keeps of it. */
  contentOf(message: Message): string;
  /** Another name under which an operator can find it. */
  refOf(message: Message): string | undefined;
}

function detailOf(result: Handled): string | undefined {
  return result.kind === 'applied' || result.kind === 'refused' ? result.detail : undefined;
}

/** The markers of a transaction's new IDs, in key order. */
export class Markers {
  readonly #tx: Marking;
  readonly #ids: TextPool;
  readonly #contents: TextPool;
  /** Empty if all were applied, with no detail. */
  readonly #results: readonly Handled[];
  /** Sparse. */
  readonly #refs: string[] = [];
  readonly #order: number[];

  /** A message with no result, or that failed, gets no marker. One with a lease keeps its own until it has an outcome. */
  constructor(tx: Marking, messages: readonly Message[], results: readonly Handled[]) {
    const at = (index: number): Message => messages[index] as Message;
    const ids = results.map((_, index) => at(index).id);
    const isMarked = (index: number): boolean => {
      const { kind } = results[index] as Handled;
      return at(index).lease ? kind === 'applied' || kind === 'refused' : kind !== 'failed';
    };
    for (let index = 0; index < ids.length; index++) {
      const ref = tx.refOf(at(index));
      if (ref !== undefined) this.#refs[index] = ref;
    }
    this.#tx = tx;
    this.#ids = new TextPool(ids.length, (index) => ids[index] as string);
    this.#contents = new TextPool(ids.length, (index) => tx.contentOf(at(index)));
    this.#results = results.every((each) => each.kind === 'applied' && !each.detail) ? [] : results;
    const order = keyOrder(ids);
    this.#order = results.every((_, index) => isMarked(index)) ? order : order.filter(isMarked);
  }

  get count(): number {
    return this.#order.length;
  }

  /**
   * Inserts a slice of them. There is no ON CONFLICT: an ID that the lookup missed must undo the
   * work that was done for it. Nor is it a COPY, in which no timeout ends a paused worker's locks.
   */
  insert(start: number, end: number): OrderedWrite {
    const rows = this.#order.slice(start, end);
    const refs = this.#refs.length > 0 ? rows.map((row) => this.#refs[row]) : [];
    const results =
      this.#results.length > 0 ? rows.map((row) => this.#results[row] as Handled) : [];
    const refusals = results.map((result) => (result.kind === 'refused' ? result : undefined));
    const unsettled = results.map(({ kind }) =>
      kind === 'stored' || kind === 'parked' ? kind : null,
    );
    const call = sql`acklast.add_markers(${this.#tx.inbox}::int2, ${this.#tx.batch}::int8,
      ${this.#ids.array(rows)}::text[], ${this.#contents.array(rows)}::text[],
      ${texts(refusals.map((each) => each?.reason))}, ${texts(results.map(detailOf))},
      ${texts(refs)}, ${texts(unsettled)})`;
    return called('markers', rows.length, call);
  }
}
