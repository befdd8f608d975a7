import { jsonString } from '../inbox/json.js';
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

/** No name contains NUL, so keys cannot collide. */
export function rowKey(sku: string, location: string): string {
  return location === DEFAULT_LOCATION ? sku : `${sku}\0${location}`;
}

export function toLine({ sku, location = DEFAULT_LOCATION, units }: LineInput): Line {
  return { key: rowKey(sku, location), sku, location, units };
}

export function byRow(lines: readonly Line[]): Map<string, Line> {
  const rows = new Map<string, Line>();
  for (const line of lines) rows.set(line.key, line);
  return rows;
}

export function withUnits({ key, sku, location }: Line, units: number): Line {
  return { key, sku, location, units };
}

/** Sorts `lines` in place. */
export function sumLines(lines: Line[]): Line[] {
  lines.sort((a, b) => (a.key < b.key ? -1 : a.key > b.key ? 1 : 0));
  const summed: Line[] = [];
  for (const line of lines) {
    const last = summed.at(-1);
    if (last?.key !== line.key) summed.push(line);
    else summed[summed.length - 1] = withUnits(last, last.units + line.units);
  }
  return summed;
}

function lineJson({ sku, location, units }: Line): string {
  const at = location === DEFAULT_LOCATION ? '' : `,"location":${jsonString(location)}`;
  return `{"sku":${jsonString(sku)}${at},"units":${units}}`;
}

export function linesJson(lines: readonly Line[]): string {
  return `[${lines.map(lineJson).join()}]`;
}

/**
 * The event's shortest spelling, less its ID. Markers store it for the duplicate check, so
 * changing it would turn the replay of a stored event into a conflict. `asFirstReleased` gives what
 * 0.1.0 stored, which had `null` for "never" and "any".
 */
export function contentOf(event: StockEvent, asFirstReleased = false): string {
  const { type, lines } = event;
  const body = lines.length > 1 ? `{"lines":${linesJson(lines)}}` : lines[0] && lineJson(lines[0]);
  if (type === 'reserve') return body as string;
  const word = (text: string): string => (asFirstReleased ? 'null' : `"${text}"`);
  let head = `{"type":"${type}"`;
  if ('holdId' in event) head += `,"holdId":${jsonString(event.holdId)}`;
  if (type === 'hold' && event.ttlSeconds !== DEFAULT_TTL_SECONDS) {
    head += `,"ttlSeconds":${event.ttlSeconds ?? word('never')}`;
  }
  if (type === 'count') head += `,"expected":${event.expected ?? word('any')}`;
  return [head, body ? `,${body.slice(1)}` : '}'].join('');
}
