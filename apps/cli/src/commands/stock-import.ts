import { describeError, StoreError } from '@acklast/core';
import type { ImportMode } from '@acklast/core/stock';
import { type ImportReport, importStock } from '@acklast/ledger';
import { Command, InvalidArgumentError, Option } from 'commander';
import { addColumn, type Column, keyOf } from '../input/mapping.js';
import { openInput } from '../input/open.js';
import type { Skipped } from '../input/stock-rows.js';
import { indented, table } from '../output/table.js';
import { counted, figure, note, printResult, withProgress } from '../output/terminal.js';
import { type CommonFlags, ledgerName, withCommonOptions, writing } from './shared.js';

interface ImportFlags extends CommonFlags {
  readonly mode: ImportMode;
  readonly encoding: string;
  readonly column?: Column[];
  readonly ignore?: string[];
  readonly location?: string;
  readonly skipUntracked?: boolean;
  readonly sum?: boolean;
}

interface FileReport extends ImportReport {
  readonly skipped: number;
  readonly skippedSample: readonly Skipped[];
}

const SKIPPED_KEPT = 1000;
const SKIPPED_SHOWN = 20;

export function importCommand(): Command {
  const command = new Command('import')
    .description('Import a CSV file: all of it, or none')
    .argument('<file>', 'with the columns sku, units and optionally location; - for standard input')
    .addOption(
      new Option('--mode <mode>', 'for a row that exists: leave it, set its on hand, or add to it')
        .choices(['create', 'set', 'add'])
        .default('create'),
    )
    .option(
      '--column <field=heading>',
      "the file's own heading for sku, units or location; repeat units=HEADING or " +
        'units@LOCATION=HEADING for a file with a column for each location',
      addColumn,
    )
    .option(
      '--ignore <heading>',
      'leave out a column, though it looks like a location; repeatable',
      (heading, earlier: string[] = []) => [...earlier, heading],
    )
    .option('--location <name>', 'for the rows that name none, in place of default', ledgerName)
    .option('--skip-untracked', 'skip rows with no SKU or no quantity, as any --column does')
    .option('--sum', 'add up the rows for one SKU and location, such as its bins or lots')
    .option('--encoding <name>', 'of a file with no byte order mark', encodingName, 'utf-8');
  return withCommonOptions(command).action(async (path: string, flags: ImportFlags) => {
    const report = await importFile(path, flags);
    await printResult(flags.json, report, [
      ...describe(report, flags.mode),
      ...describeSkipped(report),
    ]);
  });
}

function encodingName(label: string): string {
  try {
    return new TextDecoder(label).encoding;
  } catch {
    throw new InvalidArgumentError('Give an encoding such as windows-1252 or shift_jis.');
  }
}

async function importFile(path: string, flags: ImportFlags): Promise<FileReport> {
  const { mode, sum, encoding, location, skipUntracked, column = [], ignore = [] } = flags;
  const skippedSample: Skipped[] = [];
  let skipped = 0;
  const { readStockCsv } = await import('../input/stock-csv.js');
  const rows = readStockCsv(await openInput(path), {
    encoding,
    columns: column,
    ignore,
    location,
    skipUntracked,
    onSkipped(row) {
      if (skipped++ < SKIPPED_KEPT) skippedSample.push(row);
    },
    onUnreadColumns: (names) => note(`Ignoring other columns: ${names.map(keyOf).join(', ')}`),
  });
  const report = await withProgress((setStatus) =>
    writing(flags, (database) =>
      importStock(database, rows, {
        mode,
        sum,
        onProgress: (stage, count) => setStatus(`${counted(count, 'row')} ${stage}`),
      }).catch((error: unknown) => {
        // After a lost connection, the commit may have gone either way.
        if (error instanceof StoreError) throw error;
        throw new Error(`nothing was imported: ${describeError(error)}`, { cause: error });
      }),
    ),
  );
  return { ...report, skipped, skippedSample };
}

function describe(report: ImportReport, mode: ImportMode): string[] {
  const { created, changed, untouched, untouchedSample } = report;
  const summary = `Created ${counted(created, 'stock row')}, changed ${figure(changed)} and left ${figure(untouched)} untouched.`;
  if (mode !== 'create' || untouched === 0) return [summary];
  const sample = table(
    { SKU: (row) => row.sku, LOCATION: (row) => row.location, 'ON HAND': (row) => row.onHand },
    untouchedSample,
  );
  const more = untouched - untouchedSample.length;
  return [
    summary,
    'These exist already. To change them, give --mode set or --mode add:',
    ...indented(more > 0 ? [...sample, `and ${figure(more)} more`] : sample),
  ];
}

function describeSkipped({ skipped, skippedSample }: FileReport): string[] {
  if (skipped === 0) return [];
  const sample = table(
    {
      LINE: (row) => row.line,
      SKU: (row) => row.sku,
      LOCATION: (row) => row.location,
      WHY: ({ reason, text }) => (reason === 'no_sku' ? `no SKU: ${text}` : text || 'no quantity'),
    },
    skippedSample.slice(0, SKIPPED_SHOWN),
  );
  const more = skipped - SKIPPED_SHOWN;
  return [
    `Skipped ${figure(skipped)} with no SKU or no tracked quantity:`,
    ...indented(more > 0 ? [...sample, `and ${figure(more)} more`] : sample),
  ];
}
