import { pipeline } from 'node:stream';
import { nameFlaw } from '@acklast/core';
import type { ImportRow } from '@acklast/postgres';
import { CsvError, type Options, parse } from 'csv-parse';
import { parse as parseText } from 'csv-parse/sync';
import { peek } from './open.js';
import { countLineBreaks, decodeText } from './text.js';
import { readUnits } from './units.js';

export interface CsvSettings {
  /** For a file with no byte order mark. */
  readonly encoding: string;
  readonly allowNegative: boolean;
  readonly onIgnoredColumns: (names: string[]) => void;
}

interface Header {
  readonly delimiter: string;
  /** How many records come before it, titles and empty rows included. */
  readonly index: number;
  readonly names: readonly string[];
}

const COLUMNS = ['sku', 'units', 'location'];
const DELIMITERS = [',', ';', '\t', '|'];
const TOTAL = /^((grand |sub)?totals?|sum):?$/i;
const HEADER_WITHIN_ROWS = 100;
const HEADER_WITHIN_CHARACTERS = 64 * 1024;
const MAX_ROW_CHARACTERS = 1024 * 1024;
const DIALECT: Options = {
  record_delimiter: ['\r\n', '\n', '\r'],
  relax_column_count: true,
  trim: true,
};

/** Streams the rows of a stock file. Any flaw ends it with an error that names the line. */
export async function* readStockCsv(
  bytes: AsyncIterable<Buffer>,
  { encoding, allowNegative, onIgnoredColumns }: CsvSettings,
): AsyncGenerator<ImportRow> {
  const { head, whole } = await peek(decodeText(bytes, encoding), HEADER_WITHIN_CHARACTERS);
  const header = findHeader(head.join(''));
  const ignored = header.names.filter((name) => name && !COLUMNS.includes(name));
  if (ignored.length > 0) onIgnoredColumns(ignored);

  const readRow = rowReader(header, allowNegative);
  let line = 1;
  let index = 0;
  function onRecord(cells: string[]): ImportRow | undefined {
    const row = index++ > header.index && cells.some(Boolean) ? readRow(cells, line) : undefined;
    line += 1 + countLineBreaks(cells.join());
    return row;
  }
  const parser = parse({
    ...DIALECT,
    delimiter: header.delimiter,
    max_record_size: MAX_ROW_CHARACTERS,
    on_record: onRecord as Options['on_record'],
  });
  try {
    // A failure at any stage destroys the parser with it, and so is thrown here.
    yield* pipeline(whole, parser, () => {});
  } catch (error) {
    throw error instanceof CsvError ? new Error(`line ${line}: ${explain(error)}`) : error;
  }
}

function explain({ code, message }: CsvError): string {
  if (code === 'CSV_MAX_RECORD_SIZE') return 'the row is over 1 MiB; is a quote left open?';
  if (code === 'CSV_QUOTE_NOT_CLOSED') return 'a quote is opened and never closed';
  return code.includes('QUOTE')
    ? 'a quote is out of place; quote the whole cell, and double each quote inside it'
    : message;
}

/** The delimiter is the one under which some early row has both `sku` and `units`. */
function findHeader(head: string): Header {
  const declared = /^"?sep=(.)/i.exec(head)?.[1];
  for (const delimiter of declared ? [declared, ...DELIMITERS] : DELIMITERS) {
    const records = parseText(head, {
      ...DIALECT,
      delimiter,
      relax_quotes: true,
      skip_records_with_error: true,
      to: HEADER_WITHIN_ROWS,
    }).map((cells) => cells.map((cell) => cell.trim().toLowerCase()));
    const index = records.findIndex((names) => names.includes('sku') && names.includes('units'));
    const names = records[index];
    if (!names) continue;
    const twice = COLUMNS.find((name) => names.indexOf(name) !== names.lastIndexOf(name));
    if (twice) throw new Error(`the header has two columns named ${twice}; keep one`);
    return { delimiter, index, names };
  }
  if (head.trim() === '') throw new Error('the file is empty; it needs the columns sku and units');
  if (head.includes('\0')) throw new Error('this is not a CSV file; save it as "CSV UTF-8"');
  const start = excerpt(/\S.*/.exec(head)?.[0] ?? '');
  throw new Error(`no header row names the columns sku and units; the file starts with ${start}`);
}

function excerpt(text: string): string {
  return JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);
}

function rowReader(
  { names, delimiter }: Header,
  allowNegative: boolean,
): (cells: string[], line: number) => ImportRow {
  const [skuAt = -1, unitsAt = -1, locationAt = -1] = COLUMNS.map((name) => names.indexOf(name));
  const width = names.findLastIndex(Boolean) + 1;
  let sum = 0;

  return (cells, line) => {
    function fail(column: string, value: string, flaw: string): never {
      throw new Error(`line ${line}: ${column} ${value && `${excerpt(value)} `}${flaw}`);
    }
    function name(column: string, value: string): string {
      const flaw = /[\r\n]/.test(value) ? 'has a line break in it' : nameFlaw(value)?.detail;
      return flaw ? fail(column, value, flaw) : value;
    }

    // An unquoted 1,234 in a comma-separated file arrives as two cells.
    const stray = cells.length > width && cells.slice(width).find(Boolean);
    if (stray) {
      fail('the cell', stray, `has no heading; quote any cell with ${excerpt(delimiter)} in it`);
    }
    const sku = name('sku', cells[skuAt] ?? '');
    const location = cells[locationAt] ? name('location', cells[locationAt]) : undefined;
    const amount = cells[unitsAt]?.trim() ?? '';
    const units = readUnits(amount);
    if (typeof units !== 'number') fail('units', amount, units.flaw);
    if (units < 0 && !allowNegative) fail('units', amount, 'is negative, which needs --mode add');
    if (units === sum && TOTAL.test(sku))
      fail('sku', sku, 'is the sum of the rows above; remove it');
    sum += units;
    return { line, sku, location, units };
  };
}
