import { DEFAULT_LOCATION, DEFAULT_TTL_SECONDS } from './schemas.js';

export interface Line {
  /** Identifies the stock row. */
  readonly key: string;
  readonly sku: string;
  readonly location: string;
  readonly units: number;
}

/** Lines are summed per stock row and sorted. A confirm or release with none takes the whole hold. */
export type StockEvent = { readonly lines: readonly Line[] } & (
  | { readonly type: 'reserve' }
  | { readonly type: 'adjust' }
  | { readonly type: 'hold'; readonly holdId: string; readonly ttlSeconds: number | null }
  | { readonly type: 'confirm'; readonly holdId: string }
  | { readonly type: 'release'; readonly holdId: string }
  | { readonly type: 'count'; readonly expected: number | null }
);

export interface LineInput {
  readonly sku: string;
  readonly location?: string | undefined;
  readonly units: number;
}

export function toLine({ sku, location = DEFAULT_LOCATION, units }: LineInput): Line {
  // No name contains NUL, so keys cannot collide.
  return { key: location === DEFAULT_LOCATION ? sku : `${sku}\0${location}`, sku, location, units };
}

export function byRow(lines: readonly Line[]): Map<string, Line> {
  const rows = new Map<string, Line>();
  for (const line of lines) rows.set(line.key, line);
  return rows;
}

export function sumLines(inputs: readonly LineInput[]): Line[] {
  const sorted = inputs.map(toLine).sort((a, b) => (a.key < b.key ? -1 : a.key > b.key ? 1 : 0));
  const summed: Line[] = [];
  for (const line of sorted) {
    const last = summed.at(-1);
    if (last?.key !== line.key) summed.push(line);
    else summed[summed.length - 1] = { ...last, units: last.units + line.units };
  }
  return summed;
}

function lineFields({ sku, location, units }: Line): string {
  const place = location === DEFAULT_LOCATION ? '' : `,"location":${JSON.stringify(location)}`;
  return `"sku":${JSON.stringify(sku)}${place},"units":${units}`;
}

export function linesJson(lines: readonly Line[]): string {
  return `[${lines.map((line) => `{${lineFields(line)}}`).join(',')}]`;
}

/**
 * The event's shortest spelling, less its ID. Markers store it for the duplicate check, so
 * changing it would turn the replay of a stored event into a conflict.
 */
export function contentOf(event: StockEvent): string {
  const [first, second] = event.lines;
  if (event.type === 'reserve' && first && !second) return `{${lineFields(first)}}`;

  const fields = event.type === 'reserve' ? [] : [`"type":"${event.type}"`];
  if ('holdId' in event) fields.push(`"holdId":${JSON.stringify(event.holdId)}`);
  if (event.type === 'hold' && event.ttlSeconds !== DEFAULT_TTL_SECONDS) {
    fields.push(`"ttlSeconds":${event.ttlSeconds}`);
  }
  if (event.type === 'count') fields.push(`"expected":${event.expected}`);
  if (first) fields.push(second ? `"lines":${linesJson(event.lines)}` : lineFields(first));
  return `{${fields.join(',')}}`;
}
