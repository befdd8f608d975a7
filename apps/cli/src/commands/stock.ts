import { type HistoryRow, listStock, type StockRow, stockHistory } from '@acklast/ledger';
import type { Database } from '@acklast/postgres';
import { Command, Option } from 'commander';
import { type Columns, pagesOf, printList, time } from '../output/table.js';
import { note } from '../output/terminal.js';
import {
  type CommonFlags,
  ledgerName,
  positiveInteger,
  reading,
  withCommonOptions,
} from './shared.js';
import { importCommand } from './stock-import.js';

export function stockCommand(): Command {
  return new Command('stock')
    .description("Import stock, list it, or show a SKU's history")
    .addCommand(importCommand())
    .addCommand(listCommand())
    .addCommand(historyCommand());
}

interface ListFlags extends CommonFlags {
  readonly sku?: string;
  readonly prefix?: string;
  readonly location?: string;
  readonly limit?: number;
}

const STOCK_COLUMNS: Columns<StockRow> = {
  SKU: (row) => row.sku,
  LOCATION: (row) => row.location,
  'ON HAND': (row) => row.onHand,
  HELD: (row) => row.held,
  AVAILABLE: (row) => row.available,
};

function stockPages(
  database: Database,
  { sku, prefix, location, limit }: Omit<ListFlags, keyof CommonFlags>,
): AsyncGenerator<StockRow[]> {
  return pagesOf<StockRow>(
    (after, size) => listStock(database, { sku, prefix, location, after, limit: size }),
    limit,
  );
}

function listCommand(): Command {
  const command = new Command('list')
    .description('List stock rows, by SKU and location')
    .option('--sku <sku>', 'only this SKU')
    .option('--prefix <text>', 'only SKUs that start so, case included')
    .option('--location <name>', 'only this location')
    .option('--limit <rows>', 'at most this many', positiveInteger);
  return withCommonOptions(command).action((flags: ListFlags) =>
    reading(flags, (database) =>
      printList({ ...flags, columns: STOCK_COLUMNS, empty: 'No stock rows.' }, async (onPage) => {
        for await (const page of stockPages(database, flags)) await onPage(page);
      }),
    ),
  );
}

interface HistoryFlags extends CommonFlags {
  readonly location?: string;
  readonly limit: number;
  readonly all?: boolean;
}

type Movement = HistoryRow & Pick<StockRow, 'sku' | 'location'>;

const HISTORY_PAGE_ROWS = 2000;
const HISTORY_COLUMNS: Columns<Movement> = {
  TIME: (row) => time(row.at),
  LOCATION: (row) => row.location,
  EVENT: (row) => row.eventId,
  KIND: (row) => row.kind,
  CHANGE: (row) => row.onHandChange,
  'ON HAND': (row) => row.onHand,
  'HELD CHANGE': (row) => row.heldChange,
  HELD: (row) => row.held,
};

function historyCommand(): Command {
  const command = new Command('history')
    .description("Show a SKU's movements, newest first, each with the balance that it left")
    .argument('<sku>', 'the SKU, case included', ledgerName)
    .option('--location <name>', 'only this location')
    .option('--limit <rows>', 'at most this many for each location', positiveInteger, 100)
    .addOption(new Option('--all', 'back to the first movement').conflicts('limit'));
  return withCommonOptions(command).action((sku: string, flags: HistoryFlags) =>
    reading(flags, (database) => printHistory(database, sku, flags)),
  );
}

async function printHistory(database: Database, sku: string, flags: HistoryFlags): Promise<void> {
  const rows: StockRow[] = [];
  for await (const page of stockPages(database, { sku, location: flags.location })) {
    rows.push(...page);
  }
  if (rows.length === 0) {
    const where = flags.location === undefined ? '' : ` at ${JSON.stringify(flags.location)}`;
    throw new Error(`there is no stock row for ${JSON.stringify(sku)}${where}`);
  }
  let hasOlder = false;
  await printList(
    { ...flags, columns: HISTORY_COLUMNS, empty: 'No movements.' },
    async (onPage) => {
      for (const { location } of rows) {
        let left = flags.all ? Number.POSITIVE_INFINITY : flags.limit;
        let cursor: string | undefined;
        do {
          const limit = Math.min(left, HISTORY_PAGE_ROWS);
          const { movements, next } = await stockHistory(database, {
            sku,
            location,
            cursor,
            limit,
          });
          await onPage(movements.map((movement) => ({ sku, location, ...movement })));
          left -= limit;
          cursor = next;
        } while (cursor && left > 0);
        hasOlder ||= cursor !== undefined;
      }
    },
  );
  if (hasOlder) note('There are older movements: raise --limit, or give --all.');
}
