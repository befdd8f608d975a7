import type { LineInput } from '@acklast/core/stock';
import { type OpenHold, streamHolds } from '@acklast/ledger/runtime';
import { Command } from 'commander';
import { type Columns, printList, time } from '../output/table.js';
import { type CommonFlags, positiveInteger, reading, withCommonOptions } from './shared.js';

interface ListFlags extends CommonFlags {
  readonly sku?: string;
  readonly limit?: number;
}

const LINES_SHOWN = 3;

const COLUMNS: Columns<OpenHold> = {
  HOLD: (hold) => hold.holdId,
  EVENT: (hold) => hold.eventId,
  PLACED: (hold) => time(hold.placedAt),
  EXPIRES: (hold) => (hold.deadline ? time(hold.deadline) : 'never'),
  'STILL HELD': (hold) => describeLines(hold.lines),
};

function describeLines(lines: readonly LineInput[]): string {
  const shown = lines
    .slice(0, LINES_SHOWN)
    .map(({ sku, units, location }) => `${units} x ${sku}${location ? ` @ ${location}` : ''}`);
  const more = lines.length - shown.length;
  return (more > 0 ? [...shown, `and ${more} more`] : shown).join(', ');
}

export function holdsCommand(): Command {
  const list = new Command('list')
    .description('List open holds, oldest first')
    .option('--sku <sku>', 'only holds on this SKU')
    .option('--limit <rows>', 'at most this many', positiveInteger);
  withCommonOptions(list).action((flags: ListFlags) =>
    reading(flags, (database) =>
      printList({ ...flags, columns: COLUMNS, empty: 'No open holds.' }, (onPage) =>
        streamHolds(database, flags, onPage),
      ),
    ),
  );
  return new Command('holds').description('List open holds').addCommand(list);
}
