import type { Handled, Message } from '@acklast/core';
import { keyOrder } from '../database/key-order.js';
import { sql, texts } from '../database/sql.js';
import type { OrderedWrite } from '../database/writes.js';

/** The markers of a transaction's new IDs, in key order. */
export class Markers {
  readonly #inbox: number;
  readonly #batch: number;
  readonly #ids: string[] = [];
  readonly #contents: string[] = [];
  readonly #results: Handled[] = [];
  readonly #order: number[];

  /** A message with no result, or that failed, gets no marker, and one with a lease has its marker already. */
  constructor(
    { inbox, batch }: { readonly inbox: number; readonly batch: number },
    messages: readonly Message[],
    results: readonly Handled[],
  ) {
    this.#inbox = inbox;
    this.#batch = batch;
    results.forEach((result, index) => {
      const { id, content, lease } = messages[index] as Message;
      if (lease || result.kind === 'failed') return;
      this.#ids.push(id);
      this.#contents.push(content);
      this.#results.push(result);
    });
    this.#order = keyOrder(this.#ids);
  }

  get count(): number {
    return this.#order.length;
  }

  /**
   * Inserts a slice of them. There is no ON CONFLICT: an ID that the lookup missed must undo the
   * work that was done for it. Nor is it a COPY, in which no timeout ends a paused worker's locks.
   */
  insert(start = 0, end = this.count): OrderedWrite {
    const rows = this.#order.slice(start, end);
    // Sparse, and usually empty: unnest pads with nulls.
    const reasons: (string | undefined)[] = [];
    const details: (string | undefined)[] = [];
    const unsettled: (string | undefined)[] = [];
    rows.forEach((row, index) => {
      const result = this.#results[row] as Handled;
      if (result.kind === 'stored' || result.kind === 'parked') unsettled[index] = result.kind;
      else if (result.kind === 'refused') {
        reasons[index] = result.reason;
        details[index] = result.detail;
      }
    });
    const insert = sql`
      INSERT INTO acklast.markers (settled_at, batch, inbox, event_id, content, reason, detail)
      SELECT CASE WHEN unsettled IS NULL THEN statement_timestamp() END,
             ${this.#batch}::int8, ${this.#inbox}::int2, id, content, reason, detail
      FROM (
        SELECT unnest(${texts(rows.map((row) => this.#ids[row]))}) AS id,
               unnest(${texts(rows.map((row) => this.#contents[row]))}) AS content,
               unnest(${texts(reasons)}) AS reason, unnest(${texts(details)}) AS detail,
               unnest(${texts(unsettled)}) AS unsettled
      ) new`;
    return {
      table: 'markers',
      rows: rows.length,
      statement: (isDue) => sql`${insert} WHERE ${isDue}`,
    };
  }
}
