import { stringify } from 'csv-stringify/sync';
import { markAsText } from '../spreadsheet.js';
import { printable, write } from './terminal.js';

/** Streams pages of rows as CSV. The byte order mark tells a spreadsheet that it is UTF-8. */
export async function printCsv<Row extends object>(
  columns: readonly (keyof Row & string)[],
  produce: (onPage: (rows: readonly Row[]) => Promise<void>) => Promise<void>,
): Promise<void> {
  const cast = { string: (text: string): string => markAsText(text.replace(/[^\n]+/g, printable)) };
  let heading = stringify([columns], { bom: true });
  await produce((rows) => {
    const text = heading + stringify([...rows], { columns, cast, quoted_match: /[;\t]/ });
    heading = '';
    return write(text);
  });
  await write(heading);
}
