import type { ComparedField, ComparedLine, Comparison } from '@acklast/ledger/runtime';
import type { ComponentChildren, VNode } from 'preact';
import { type Columns, Figure, Table } from './parts.js';
import { figure } from './text.js';

type Pair = ComparedField | ComparedLine;

const differs = ({ first, second }: Pair): boolean => first !== second;

function cell(pair: Pair, value: Pair['first']): ComponentChildren {
  const text = typeof value === 'number' ? figure(value) : (value ?? 'absent');
  return differs(pair) ? <mark>{text}</mark> : text;
}

const FIELDS: Columns<ComparedField> = {
  Field: (row) => row.path,
  First: (row) => <code>{cell(row, row.first)}</code>,
  'This one': (row) => <code>{cell(row, row.second)}</code>,
};

const LINES: Columns<ComparedLine> = {
  SKU: (row) => row.sku,
  Location: (row) => row.location,
  First: (row) => <Figure>{cell(row, row.first)}</Figure>,
  'This one': (row) => <Figure>{cell(row, row.second)}</Figure>,
};

/** Beyond this, a difference would be hard to spot, so the differences come first. */
const AT_A_GLANCE = 10;

function arranged<Row extends Pair>(rows: Row[]): Row[] {
  if (rows.length <= AT_A_GLANCE) return rows;
  return [...rows.filter(differs), ...rows.filter((row) => !differs(row))];
}

export function Versions({ of: { fields, lines } }: { readonly of: Comparison }): VNode {
  // A stock event's type is no news unless it differs.
  const hasFields = lines.length === 0 || fields.length > 1 || fields.some(differs);
  return (
    <div class="versions">
      {hasFields && <Table columns={FIELDS} rows={arranged(fields)} isMarked={differs} />}
      {lines.length > 0 && <Table columns={LINES} rows={arranged(lines)} isMarked={differs} />}
    </div>
  );
}
