import type { Balance, Movement } from '@acklast/core/stock';
import { integers, type Statement, sql, texts } from '@acklast/postgres';

export const PAGES_PER_BATCH = 1024;
/** A page stays near 7 kB, so it fits a table block and a history reads little that is not its own. */
const PAGE_CHARACTERS = 7000;
const ENTRY_CHARACTERS = 45;
const MOVEMENT_CHARACTERS = 22;

/** One stock row's part of a page. The balance is the one after the listed movements. */
export type JournalEntry = [
  sku: string,
  location: string,
  previousPage: number | null,
  onHand: number,
  held: number,
  version: number,
  movements: Movement[],
];

/** Cuts a batch's movements into pages, grouped by stock row. */
export class Journal {
  readonly #firstId: number;
  readonly #pages: JournalEntry[][] = [];
  #room = 0;

  constructor(batch: number) {
    this.#firstId = batch * PAGES_PER_BATCH;
  }

  /** Returns the page that now has the row's latest movement. */
  append(balance: Balance, previousPage: number | null): number {
    const { sku, location, movements } = balance;
    let { onHand, held } = balance;
    for (const movement of movements) {
      onHand -= movement[2];
      held -= movement[3];
    }
    let version = balance.version - movements.length;
    let page = previousPage;
    for (let start = 0, end = 0; start < movements.length; start = end) {
      // The last page takes whatever is left, however large.
      if (this.#room <= 0) {
        this.#pages.push([]);
        this.#room = this.#pages.length < PAGES_PER_BATCH ? PAGE_CHARACTERS : Infinity;
      }
      this.#room -= ENTRY_CHARACTERS + sku.length + location.length;
      do {
        const movement = movements[end++] as Movement;
        onHand += movement[2];
        held += movement[3];
        version++;
        this.#room -= MOVEMENT_CHARACTERS + movement[0].length;
      } while (end < movements.length && this.#room > 0);
      const part = end - start === movements.length ? movements : movements.slice(start, end);
      this.#pages.at(-1)?.push([sku, location, page, onHand, held, version, part]);
      page = this.#firstId + this.#pages.length - 1;
    }
    return page as number;
  }

  writes(): Statement[] {
    if (this.#pages.length === 0) return [];
    return [
      sql`INSERT INTO acklast.journal (id, entries)
          SELECT unnest(${integers(this.#pages.map((_, index) => this.#firstId + index))}),
                 unnest(${texts(this.#pages.map((entries) => JSON.stringify(entries)))})`,
    ];
  }
}
