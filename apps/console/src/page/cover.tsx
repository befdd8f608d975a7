import type { Foreseen, ForeseenLine } from '@acklast/core/stock';
import type { VNode } from 'preact';
import { type Columns, Figure, SkuLink, Table } from './parts.js';

const LINES: Columns<ForeseenLine> = {
  SKU: (line) => (line.available === null ? line.sku : <SkuLink {...line} />),
  Location: (line) => line.location,
  Units: (line) => line.units,
  Available: (line) => line.available ?? <Figure>no row</Figure>,
  Short: (line) => line.short,
};

/** An event's lines against today's stock, with those that are short first. */
export function Cover({ of: { lines } }: { readonly of: Foreseen }): VNode | null {
  if (lines.length === 0) return null;
  const rows = lines.toSorted((a, b) => Math.sign(b.short) - Math.sign(a.short));
  return <Table columns={LINES} rows={rows} isMarked={(line) => line.short > 0} />;
}
