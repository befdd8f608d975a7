import {
  announce,
  DEFAULT_LOCATION,
  decideImport,
  type ImportMode,
  type LineInput,
  type LoadedStock,
  NONE,
  toLine,
} from '@acklast/core/stock';
import {
  type Database,
  integers,
  KEEP_DESTINATION,
  LONG_TIMEOUT_MS,
  mendSequences,
  open,
  type Session,
  sql,
  Transaction,
  texts,
  transaction,
} from '@acklast/postgres';
import { balanceWrites, lockBalances } from './balances.js';
import { LEDGER_SCHEMA, STOCK } from './schema.js';
import { BY_INDEX } from './store.js';

/** The caller has checked the names with `nameFlaw`, and that the units are a safe integer. */
export interface ImportRow extends LineInput {
  /** Where the row is in its file, for errors. */
  readonly line: number;
  /** What else tells the row from others with its SKU, such as its size, in words for an error. */
  readonly variant?: string | undefined;
}

/** All the rows for one SKU and location. */
interface Group extends ImportRow {
  readonly lastLine: number;
  /** Two of their variants, if they differ. */
  readonly variants: [string, string] | null;
}

export interface ImportOptions {
  /** Default: `create`. */
  readonly mode?: ImportMode | undefined;
  /** Adds up the rows for one SKU and location. Without it only `add` does, and not across variants. */
  readonly sum?: boolean | undefined;
  readonly onProgress?: ((stage: 'read' | 'written', rows: number) => void) | undefined;
}

export interface ImportReport {
  readonly created: number;
  readonly changed: number;
  readonly untouched: number;
  /** The first few rows that existed and were left as they were. */
  readonly untouchedSample: { sku: string; location: string; onHand: number }[];
}

/** The rows cannot be imported as they are. Nothing was changed. */
class ImportError extends Error {
  override readonly name = 'ImportError';
}

const STAGE_ROWS = 5000;
/** Each part is one outcome, and this many balances usually fit in one. */
const PART_ROWS = 2500;
const SAMPLE_ROWS = 10;

/**
 * Imports all of `rows` or none, in one transaction. A throw from `rows` is passed on. Workers go on
 * while the rows are read, and wait while they are written.
 */
export async function importStock(
  database: Database,
  rows: AsyncIterable<ImportRow> | Iterable<ImportRow>,
  { mode = 'create', sum, onProgress }: ImportOptions = {},
): Promise<ImportReport> {
  await mendSequences(database, LEDGER_SCHEMA);
  return transaction(database, { timeoutMs: LONG_TIMEOUT_MS }, async (session) => {
    await stage(session, rows, (count) => onProgress?.('read', count));
    // If this process is suspended, the workers must not wait for it for ever.
    await session.run(sql`SET LOCAL idle_in_transaction_session_timeout = '60s'`);
    // An import interleaves locks and inserts, so it shuts other writers out rather than deadlock.
    // Like them, it takes the destination's lock first.
    await session.run(sql`SELECT ${KEEP_DESTINATION}`);
    await session.run(sql`LOCK TABLE acklast.balances IN EXCLUSIVE MODE`);

    // The groups are wanted in order, so hashing them would only add a pass over the disk.
    await session.run(sql`SET LOCAL enable_hashagg = off`);
    await session.run(sql`SET LOCAL work_mem = '128MB'`);
    const report = { created: 0, changed: 0, untouched: 0, untouchedSample: [] };
    const grouped = sql`
      SELECT sku, location, sum(units) AS units, min(line) AS line, max(line) AS "lastLine",
             CASE WHEN min(variant) <> max(variant) THEN ARRAY[min(variant), max(variant)] END AS variants
      FROM pg_temp.import_rows GROUP BY sku, location ORDER BY sku, location`;
    for await (const part of session.pages<Group>(grouped, PART_ROWS)) {
      const repeated =
        !sum && part.find((row) => (mode === 'add' ? row.variants : row.lastLine !== row.line));
      if (repeated) throw new ImportError(describeRepeat(repeated));
      await importPart(session, part, mode, report);
      onProgress?.('written', report.created + report.changed + report.untouched);
    }
    return report;
  });
}

function describeRepeat({ line, lastLine, sku, variants }: Group): string {
  const remedy = variants
    ? `, as another variant (${variants.map((text) => text || 'none').join(' and ')}); give each its own SKU`
    : '; keep one';
  return `line ${lastLine}: ${JSON.stringify(sku)} is also on line ${line}, at the same location${remedy}, or add them up with --sum`;
}

async function stage(
  session: Session,
  rows: AsyncIterable<ImportRow> | Iterable<ImportRow>,
  onProgress: (rows: number) => void,
): Promise<void> {
  await session.run(sql`
    CREATE TEMPORARY TABLE import_rows
      (line int8, units int8, sku text COLLATE "C", location text COLLATE "C", variant text COLLATE "C")
      ON COMMIT DROP`);
  let chunk: ImportRow[] = [];
  let count = 0;
  /** The next chunk is read while PostgreSQL stores this one. */
  let sent: Promise<unknown> = Promise.resolve();
  async function send(): Promise<void> {
    const insert = sql`
      INSERT INTO pg_temp.import_rows
      SELECT unnest(${integers(chunk.map((row) => row.line))}), unnest(${integers(chunk.map((row) => row.units))}),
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

async function importPart(
  session: Session,
  part: readonly ImportRow[],
  mode: ImportMode,
  report: { -readonly [Field in keyof ImportReport]: ImportReport[Field] },
): Promise<void> {
  const tx = new Transaction(
    await open(session, STOCK, [], { settings: BY_INDEX, guessed: false }),
  );
  const lines = part.map(toLine);
  const stock = (await lockBalances(session, lines, sql`true`)) as LoadedStock;
  const existing = [...stock.balances.values()];
  const eventId = `import:${tx.batch}`;
  stock.touched = [];
  const outcome = decideImport(stock, eventId, lines, mode);
  if (outcome.outcome === 'refused') {
    throw new ImportError(`a balance would pass ${Number.MAX_SAFE_INTEGER} units`);
  }

  report.created += lines.length - existing.length;
  for (const { sku, location, onHand, first } of existing) {
    if (first !== NONE) report.changed++;
    else if (report.untouched++ < SAMPLE_ROWS)
      report.untouchedSample.push({ sku, location, onHand });
  }
  if (stock.touched.length === 0) return;
  if (tx.outbox.hasDestination) announce(tx.outbox, { eventId, type: 'import', ...outcome }, stock);
  tx.write(() => [
    ...balanceWrites(stock, tx.batch),
    sql`INSERT INTO acklast.imports (event_id, batch, mode) VALUES (${eventId}, ${tx.batch}, ${mode})`,
  ]);
  await tx.flush();
}
