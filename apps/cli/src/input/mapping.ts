import { nameFlaw } from '@acklast/core';
import { InvalidArgumentError } from 'commander';

const FIELDS = ['sku', 'units', 'location', 'floor'] as const;
export type Field = (typeof FIELDS)[number];

/** One `--column`. */
export interface Column {
  readonly field: Field;
  readonly heading: string;
  /** Where the units in this column are. */
  readonly location?: string | undefined;
}

/** What the user has said about a file's columns. */
export interface Mapping {
  readonly columns: readonly Column[];
  /** Headings that mean nothing, whatever they look like. */
  readonly ignore: readonly string[];
}

/** A heading as it is shown: on one line, with no padding. */
export function tidy(heading: string): string {
  return heading.replace(/[\s\p{Cc}]+/gu, ' ').trim();
}

/** Two headings are the same if their keys are. */
export function keyOf(heading: string): string {
  return tidy(heading).normalize('NFC').toLowerCase();
}

/** Adds a `--column` to the earlier ones. Saying the same thing twice is harmless. */
export function addColumn(text: string, earlier: readonly Column[] = []): Column[] {
  const parts = /^(?<name>[^=@]*)(?:@(?<place>[^=]*))?=(?<rest>.*)$/s.exec(text)?.groups;
  const field = FIELDS.find((field) => field === keyOf(parts?.name ?? ''));
  const heading = tidy(parts?.rest ?? '');
  const location = parts?.place?.trim();
  if (!field || !heading || (location !== undefined && field !== 'units')) {
    throw new InvalidArgumentError(
      'Give sku=HEADING, units=HEADING, location=HEADING, floor=HEADING or units@LOCATION=HEADING.',
    );
  }
  const flaw = location !== undefined && nameFlaw(location);
  if (flaw) throw new InvalidArgumentError(`Its location ${flaw.detail}.`);

  const same = earlier.find((column) => keyOf(column.heading) === keyOf(heading));
  if (same && (same.field !== field || (location && (same.location ?? location) !== location))) {
    throw new InvalidArgumentError(`That heading is taken by ${columnFlag(same)}.`);
  }
  const others = earlier.filter((column) => column !== same);
  const rival = field !== 'units' && others.find((column) => column.field === field);
  if (rival) throw new InvalidArgumentError(`Give either this or ${columnFlag(rival)}.`);
  return [...others, { field, heading, location: location ?? same?.location }];
}

function columnFlag({ field, heading, location }: Column): string {
  return `--column ${shellWord(`${field}${location ? `@${location}` : ''}=${heading}`)}`;
}

/** The flags that say `mapping`, ready for a shell. */
export function flagsOf({ columns, ignore }: Mapping): string {
  const ignored = ignore.map((heading) => `--ignore ${shellWord(heading)}`);
  return [...columns.map(columnFlag), ...ignored].join(' ');
}

function shellWord(text: string): string {
  if (/^\w[\w=@.-]*$/.test(text)) return text;
  // Double quotes work in the shells of Windows too.
  return /["$`\\!]/.test(text) ? `'${text.replaceAll("'", "'\\''")}'` : `"${text}"`;
}
