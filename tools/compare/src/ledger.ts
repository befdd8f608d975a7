import { connectDatabase, importStock, migrate } from '@acklast/postgres';
import { createDatabase } from '@acklast/servers';
import pg from 'pg';
import { SKUS, type Slice, type Workload } from './workload.js';

export interface Tally {
  /** Events without both an applied marker and a debit. */
  readonly lost: number;
  readonly appliedTwice: number;
  /** Stock rows that differ from the workload's own sums. */
  readonly wrongBalances: number;
}

/** A fresh, stocked ledger, read with plain SQL. */
export class Ledger {
  readonly url: string;
  readonly #pool: pg.Pool;
  readonly #drop: () => Promise<void>;

  private constructor(url: string, drop: () => Promise<void>) {
    this.url = url;
    this.#drop = drop;
    this.#pool = new pg.Pool({ connectionString: url }).on('error', () => undefined);
  }

  static async create(serverUrl: string, { stockPerSku: units }: Workload): Promise<Ledger> {
    const { url, drop } = await createDatabase(serverUrl);
    const database = connectDatabase({ url });
    await migrate(database);
    await importStock(
      database,
      SKUS.map((sku, line) => ({ sku, units, line })),
    );
    await database.close();
    return new Ledger(url, drop);
  }

  /** False while the server is away. */
  has({ prefix, events }: Slice): Promise<boolean> {
    return this.#pool
      .query('SELECT count(*)::int AS n FROM acklast.events WHERE event_id LIKE $1', [`${prefix}%`])
      .then(
        ({ rows }) => rows[0].n === events,
        () => false,
      );
  }

  async endBackends(applicationName: string): Promise<void> {
    await this.#pool.query(
      'SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1',
      [applicationName],
    );
  }

  async tally({ events, debits, stockPerSku }: Workload): Promise<Tally> {
    const counts = await this.#pool.query(`
      SELECT count(*) FILTER (WHERE outcome = 'applied')::int AS applied,
             count(*) FILTER (WHERE debits > 1)::int AS twice
      FROM (
        SELECT event_id, count(*) AS debits FROM acklast.movements
        WHERE event_id NOT LIKE 'import:%' GROUP BY event_id
      ) moved
      LEFT JOIN acklast.events USING (event_id)`);
    const stock = await this.#pool.query('SELECT sku, on_hand::float8 FROM acklast.stock');
    const onHand = new Map(stock.rows.map((row) => [row.sku, row.on_hand]));
    const wrong = SKUS.filter((sku) => onHand.get(sku) !== stockPerSku - (debits.get(sku) ?? 0));
    const { applied, twice } = counts.rows[0];
    return { lost: events - applied, appliedTwice: twice, wrongBalances: wrong.length };
  }

  async close(): Promise<void> {
    await this.#pool.end();
    await this.#drop();
  }
}
