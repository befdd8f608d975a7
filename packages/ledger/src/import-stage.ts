import { DEFAULT_LOCATION, type LineInput } from '@acklast/core/stock';
import { integers, type Session, sql, texts } from '@acklast/postgres';

/** The caller has checked the names with `nameFlaw`, and that the units are a safe integer. */
export interface ImportRow extends LineInput {
  readonly floor?: number | undefined;
  /** Where the row is in its file, for errors. */
  readonly line: number;
  /** What else tells the row from others with its SKU, such as its size, in words for an error. */
  readonly variant?: string | undefined;
}

const STAGE_ROWS = 5000;

/** Copies the rows into `pg_temp.import_rows`, which lasts until the transaction ends. */
export async function stage(
  session: Session,
  rows: AsyncIterable<ImportRow> | Iterable<ImportRow>,
  onProgress: (rows: number) => void,
): Promise<void> {
  await session.run(sql`
    CREATE TEMPORARY TABLE import_rows
      (line int8, units int8, floor int4, sku text COLLATE "C", location text COLLATE "C", variant text COLLATE "C")
      ON COMMIT DROP`);
  let chunk: ImportRow[] = [];
  let count = 0;
  /** The next chunk is read while PostgreSQL stores this one. */
  let sent: Promise<unknown> = Promise.resolve();
  async function send(): Promise<void> {
    const insert = sql`
      INSERT INTO pg_temp.import_rows
      SELECT unnest(${integers(chunk.map((row) => row.line))}), unnest(${integers(chunk.map((row) => row.units))}),
             unnest(${integers(chunk.some((row) => row.floor !== undefined) ? chunk.map((row) => row.floor ?? null) : [])}),
             unnest(${texts(chunk.map((row) => row.sku))}), unnest(${texts(chunk.map((row) => row.location ?? DEFAULT_LOCATION))}),
             unnest(${texts(chunk.map((row) => row.variant ?? ''))})`;
    await sent;
    sent = session.run(insert);
    sent.catch(() => undefined);
    count += chunk.length;
    chunk = [];
    onProgress(count);
  }
  try {
    for await (const row of rows) if (chunk.push(row) === STAGE_ROWS) await send();
    await send();
  } finally {
    await sent;
  }
}
