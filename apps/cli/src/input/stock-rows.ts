import { nameFlaw } from '@acklast/core';
import type { ImportRow } from '@acklast/ledger/runtime';
import { unmark } from '../spreadsheet.js';
import type { Header } from './header.js';
import type { Layout } from './layout.js';
import { excerpt } from './text.js';
import { isUntracked, readUnits } from './units.js';

/** A row with no SKU, or a cell with no quantity. */
export interface Skipped {
  readonly line: number;
  readonly reason: 'no_sku' | 'untracked';
  readonly sku: string | null;
  /** Null unless the file names one. */
  readonly location: string | null;
  /** The start of that row, or what that cell says. */
  readonly text: string;
}

export interface RowSettings {
  /** For the rows that name none. */
  readonly location?: string | undefined;
  /** Without it, what would be skipped is an error. */
  readonly onSkipped?: ((skipped: Skipped) => void) | undefined;
  /** Whether to drop the apostrophe that an export puts before a name to keep it as text. */
  readonly unmarks: boolean;
}

const TOTAL = /^((grand |sub)?totals?|sum):?$/i;
/** As spreadsheets write it. `12E3` and `1E-05` are likelier to be real names. */
const ROUNDED = /^\d(?:[.,]\d+E(?:[+-]\d+|\d\d)|E\+\d{2,3})$/i;
const FORMULA_ERROR = /^#(?:N\/A|REF!|NAME\?|VALUE!|NUM!|NULL!|DIV\/0!|#{2,})$/;
const TO_SKIP = 'or give --skip-untracked to skip such rows';
const MAX_TEXT_LENGTH = 60;

function fail(line: number, column: string, value: string, flaw: string): never {
  throw new Error(`line ${line}: ${column} ${value && `${excerpt(value)} `}${flaw}`);
}

function flawIn(name: string): string | undefined {
  if (/[\r\n]/.test(name)) return 'has a line break in it';
  if (ROUNDED.test(name)) {
    return (
      'is a long number that a spreadsheet has rounded to scientific notation, so digits are lost; ' +
      'export the file again, and open it only with that column as text'
    );
  }
  if (FORMULA_ERROR.test(name)) return "is a spreadsheet's error, left in place of the name";
  return nameFlaw(name)?.detail;
}

/** Returns a function that turns each record, in order, into a row for each column of units. */
export function rowReader(
  { headings, delimiter }: Header,
  { skuAt, locationAt, floorAt, units: columns, variantsAt }: Layout,
  { location: fallback, onSkipped, unmarks }: RowSettings,
): (cells: readonly string[], line: number) => ImportRow[] {
  const width = headings.findLastIndex(Boolean) + 1;
  const counts = columns.map((column) => ({
    ...column,
    label: columns.length > 1 ? `units in ${excerpt(headings[column.at] ?? '')}:` : 'units',
    sum: 0,
  }));

  function nameOf(line: number, column: string, cell: string): string {
    const name = unmarks ? unmark(cell) : cell;
    const flaw = flawIn(name);
    return flaw ? fail(line, column, name, flaw) : name;
  }

  function variantOf(cells: readonly string[]): string | undefined {
    if (variantsAt.length === 0) return undefined;
    const named = variantsAt.filter((at) => cells[at]);
    return named.map((at) => `${headings[at]} ${excerpt(cells[at] ?? '')}`).join(', ');
  }

  function floorOf(line: number, cell = ''): number | undefined {
    const text = cell.trim();
    const floor = isUntracked(text) ? undefined : readUnits(text);
    return typeof floor === 'object' ? fail(line, 'floor', text, floor.flaw) : floor;
  }

  return (cells, line) => {
    // An unquoted 1,234 in a comma-separated file arrives as two cells.
    const stray = cells.length > width && cells.slice(width).find(Boolean);
    if (stray) {
      const flaw = `has no heading; quote any cell with ${excerpt(delimiter)} in it`;
      fail(line, 'the cell', stray, flaw);
    }
    const place = cells[locationAt] ? nameOf(line, 'location', cells[locationAt]) : fallback;
    if (!cells[skuAt]?.trim()) {
      if (!onSkipped) fail(line, 'sku', '', `is empty; fill it in, ${TO_SKIP}`);
      const text = cells.filter(Boolean).join(', ').slice(0, MAX_TEXT_LENGTH).toWellFormed();
      onSkipped({ line, reason: 'no_sku', sku: null, location: place ?? null, text });
      return [];
    }
    const sku = nameOf(line, 'sku', cells[skuAt]);
    const variant = variantOf(cells);
    const floor = floorAt < 0 ? undefined : floorOf(line, cells[floorAt]);
    const rows: ImportRow[] = [];
    for (const count of counts) {
      const location = count.location ?? place;
      const text = cells[count.at]?.trim() ?? '';
      const units = readUnits(text);
      if (typeof units === 'number') {
        if (units === count.sum && TOTAL.test(sku)) {
          fail(line, 'sku', sku, 'is the sum of the rows above; remove it');
        }
        count.sum += units;
        rows.push({ line, sku, location, units, floor, variant });
      } else if (!isUntracked(text)) fail(line, count.label, text, units.flaw);
      else if (!onSkipped) fail(line, count.label, text, `${units.flaw}, ${TO_SKIP}`);
      else onSkipped({ line, reason: 'untracked', sku, location: location ?? null, text });
    }
    return rows;
  };
}
