import { SettingsError } from '@acklast/core';
import { type Movement, streamMovements } from '@acklast/ledger/runtime';
import { Command } from 'commander';
import { moment } from '../input/moment.js';
import { type Columns, printList, time } from '../output/table.js';
import { type CommonFlags, csvOption, ledgerName, reading, withCommonOptions } from './shared.js';

interface MovementFlags extends CommonFlags {
  readonly since?: Date;
  readonly until?: Date;
}

export const MOVEMENT_COLUMNS: Columns<Movement> = {
  TIME: (row) => time(row.at),
  SKU: (row) => row.sku,
  LOCATION: (row) => row.location,
  EVENT: (row) => row.eventId,
  KIND: (row) => row.kind,
  CHANGE: (row) => row.onHandChange,
  'ON HAND': (row) => row.onHand,
  'HELD CHANGE': (row) => row.heldChange,
  HELD: (row) => row.held,
  REF: (row) => row.ref,
  NOTE: (row) => row.note,
};

export const MOVEMENT_FIELDS: readonly (keyof Movement)[] = [
  'at',
  'sku',
  'location',
  'eventId',
  'kind',
  'onHandChange',
  'heldChange',
  'onHand',
  'held',
  'version',
  'ref',
  'note',
];

export function movementsCommand(): Command {
  const command = new Command('movements')
    .description('List the movements of a time, oldest first')
    .option('--since <time>', 'at or after: 24h, or 2027-01-31T09:00 in UTC', moment)
    .option('--until <time>', 'before', moment)
    .option('--sku <sku>', 'only this SKU', ledgerName)
    .option('--location <name>', 'only this location', ledgerName)
    .addOption(csvOption());
  return withCommonOptions(command).action((flags: MovementFlags) => {
    const { since, until } = flags;
    if (since && until && since > until) throw new SettingsError('--since is after --until');
    const list = {
      ...flags,
      columns: MOVEMENT_COLUMNS,
      fields: MOVEMENT_FIELDS,
      empty: 'No movements.',
    };
    return reading(flags, (database) =>
      printList(list, (onPage) => streamMovements(database, flags, onPage)),
    );
  });
}
