import type { Handled, Message } from '@acklast/core';
import { TextPool } from '../database/binary-array.js';
import { keyOrder } from '../database/key-order.js';
import { sql, texts } from '../database/sql.js';
import type { OrderedWrite } from '../database/writes.js';

function detailOf(result: Handled): string | undefined {
  return result.kind === 'applied' || result.kind === 'refused' ? result.detail : undefined;
}

/** The markers of a transaction's new IDs, in key order. */
export class Markers {
  readonly #tx: { readonly inbox: number; readonly batch: number };
  readonly #ids: TextPool;
  readonly #contents: TextPool;
  /** Empty if all were applied, with no detail. */
  readonly #results: readonly Handled[];
  readonly #order: number[];

  /** A message with no result, or that failed, gets no marker, and one with a lease has one already. */
  constructor(
    tx: { readonly inbox: number; readonly batch: number },
    messages: readonly Message[],
    results: readonly Handled[],
  ) {
    const at = (index: number): Message => messages[index] as Message;
    const ids = results.map((_, index) => at(index).id);
    const isMarked = (index: number): boolean =>
      !at(index).lease && results[index]?.kind !== 'failed';
    this.#tx = tx;
    this.#ids = new TextPool(ids.length, (index) => ids[index] as string);
    this.#contents = new TextPool(ids.length, (index) => at(index).content);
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
    // unnest pads an empty array with nulls.
    const results =
      this.#results.length > 0 ? rows.map((row) => this.#results[row] as Handled) : [];
    const refusals = results.map((result) => (result.kind === 'refused' ? result : undefined));
    const unsettled = results.map(({ kind }) =>
      kind === 'stored' || kind === 'parked' ? kind : null,
    );
    const insert = sql`
      INSERT INTO acklast.markers (settled_at, batch, inbox, event_id, content, reason, detail)
      SELECT CASE WHEN unsettled IS NULL THEN statement_timestamp() END,
             ${this.#tx.batch}::int8, ${this.#tx.inbox}::int2, id, content, reason, detail
      FROM (
        SELECT unnest(${this.#ids.array(rows)}::text[]) AS id,
               unnest(${this.#contents.array(rows)}::text[]) AS content,
               unnest(${texts(refusals.map((each) => each?.reason))}) AS reason,
               unnest(${texts(results.map(detailOf))}) AS detail,
               unnest(${texts(unsettled)}) AS unsettled
      ) new`;
    return {
      table: 'markers',
      rows: rows.length,
      statement: (isDue) => sql`${insert} WHERE ${isDue}`,
    };
  }
}
