import { asRetry, type Delivery, type Entry, type Parked, toPark } from '@acklast/core';
import { type Aliases, decodeStockEvent, NO_ALIASES, type StockEvent } from '@acklast/core/stock';
import {
  type Database,
  fingerprint,
  inboxId,
  rows,
  sql,
  texts,
  withSession,
} from '@acklast/postgres';
import { STOCK } from './schema.js';

type StockEntry = Entry<StockEvent>;

const DISCARDED = sql`acklast.rejections
  WHERE inbox = ${inboxId(STOCK)} AND status = 'discarded' AND reason = 'invalid'`;

/** Reads deliveries by the ledger's aliases, which an operator can change at any time. */
export class LedgerReader {
  readonly #database: Database;
  #aliases: Aliases = NO_ALIASES;
  #aliasesJson = '[]';

  constructor(database: Database) {
    this.#database = database;
  }

  /** By the aliases as last seen. `review` corrects that. */
  decode(deliveries: readonly Delivery[]): StockEntry[] {
    return deliveries.map((delivery) => decodeStockEvent(delivery, this.#aliases));
  }

  /** The entries as they read now. A batch in the plain spelling needs no query. */
  async review(entries: readonly StockEntry[]): Promise<readonly StockEntry[]> {
    if (!entries.some((entry) => entry.readWith)) return entries;
    const [aliasesJson, hasDiscarded] = await withSession(this.#database, (session) =>
      session.json<[string, boolean]>(sql`
        SELECT json_build_array(
          coalesce(json_agg(ARRAY[folded, meaning] ORDER BY folded)::text, '[]'),
          EXISTS (SELECT FROM ${DISCARDED})
        )::text AS json FROM acklast.aliases`),
    );
    if (aliasesJson !== this.#aliasesJson) this.#aliases = new Map(JSON.parse(aliasesJson));
    this.#aliasesJson = aliasesJson;
    const current = entries.map((entry) => {
      if (!entry.readWith || entry.readWith === this.#aliases) return entry;
      const reread = decodeStockEvent(entry.delivery, this.#aliases);
      if ('caller' in entry) Object.assign(reread, { caller: entry.caller });
      return entry.retry ? asRetry(reread, entry.retry) : reread;
    });
    return hasDiscarded ? this.#withoutDiscarded(current) : current;
  }

  /**
   * A message that was discarded as invalid may have been sent again, corrected, under another ID.
   * Its replay must not apply because a new alias or release can read it.
   */
  async #withoutDiscarded(entries: readonly StockEntry[]): Promise<StockEntry[]> {
    const asInvalid = ({ delivery, id }: StockEntry): Parked =>
      toPark(delivery, { reason: 'invalid', detail: 'it was discarded before' }, id);
    const prints = entries.map((entry) =>
      entry.readWith && !entry.retry ? fingerprint(asInvalid(entry)) : undefined,
    );
    const found = await rows<{ print: string }>(
      this.#database,
      sql`SELECT print FROM unnest(${texts(prints)}) print,
          LATERAL (SELECT FROM ${DISCARDED} AND fingerprint = decode(print, 'hex') OFFSET 0) r`,
    );
    const discarded = new Set<string | undefined>(found.map(({ print }) => print));
    return entries.map((entry, index) => (discarded.has(prints[index]) ? asInvalid(entry) : entry));
  }
}
