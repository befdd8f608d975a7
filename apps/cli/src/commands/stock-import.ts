import { describeError, type ImportMode, StoreError } from '@acklast/core';
import { type ImportReport, importStock } from '@acklast/postgres';
import { Command, InvalidArgumentError, Option } from 'commander';
import { openInput } from '../input/open.js';
import { indented, table } from '../output/table.js';
import { counted, figure, note, printResult, withProgress } from '../output/terminal.js';
import { type CommonFlags, withCommonOptions, writing } from './shared.js';

interface ImportFlags extends CommonFlags {
  readonly mode: ImportMode;
  readonly encoding: string;
}

export function importCommand(): Command {
  const command = new Command('import')
    .description('Import a CSV file: all of it, or none')
    .argument('<file>', 'with the columns sku, units and optionally location; - for standard input')
    .addOption(
      new Option('--mode <mode>', 'for a row that exists: leave it, set its on hand, or add to it')
        .choices(['create', 'set', 'add'])
        .default('create'),
    )
    .option('--encoding <name>', 'of a file with no byte order mark', encodingName, 'utf-8');
  return withCommonOptions(command).action(async (path: string, flags: ImportFlags) => {
    const report = await importFile(path, flags);
    await printResult(flags.json, report, describe(report, flags.mode));
  });
}

function encodingName(label: string): string {
  try {
    return new TextDecoder(label).encoding;
  } catch {
    throw new InvalidArgumentError('Give an encoding such as windows-1252 or shift_jis.');
  }
}

async function importFile(path: string, flags: ImportFlags): Promise<ImportReport> {
  const { mode, encoding } = flags;
  const { readStockCsv } = await import('../input/stock-csv.js');
  const rows = readStockCsv(await openInput(path), {
    encoding,
    allowNegative: mode === 'add',
    onIgnoredColumns: (names) => note(`Ignoring other columns: ${names.join(', ')}`),
  });
  return withProgress((setStatus) =>
    writing(flags, (database) =>
      importStock(database, rows, {
        mode,
        onProgress: (stage, count) => setStatus(`${counted(count, 'row')} ${stage}`),
      }).catch((error: unknown) => {
        // After a lost connection, the commit may have gone either way.
        if (error instanceof StoreError) throw error;
        throw new Error(`nothing was imported: ${describeError(error)}`, { cause: error });
      }),
    ),
  );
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
