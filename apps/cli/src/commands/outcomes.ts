import { adapters } from '@acklast/api';
import { SettingsError } from '@acklast/core';
import { ledgerProgram, STOCK, statusOfAll } from '@acklast/ledger/runtime';
import { type Database, type InboxStatus, setDestination } from '@acklast/postgres';
import {
  addBrokerOptions,
  type BrokerFlags,
  describeDestination,
  resolveBroker,
} from '@acklast/worker';
import { Command } from 'commander';
import { fields } from '../output/table.js';
import { printResult } from '../output/terminal.js';
import { type CommonFlags, reading, withCommonOptions, writing } from './shared.js';
import { describeOutbox } from './status.js';

export function outcomesCommand(): Command {
  const show = new Command('show').description('Show where outcomes go, and how many are unsent');
  const set = new Command('set')
    .description('Turn outcomes on, or move them, unsent ones included')
    .argument('<name>', 'the topic, queue, subject or file, on the broker given');
  const off = new Command('off')
    .description('Turn outcomes off, once all have been sent')
    .option('--discard-unsent', 'drop those that have not been');

  withCommonOptions(show).action((flags: CommonFlags) =>
    reading(flags, (database) => printDestination(database, flags)),
  );
  addBrokerOptions(withCommonOptions(set), ledgerProgram.defaults.source).action(move);
  withCommonOptions(off).action((flags: CommonFlags & { discardUnsent?: boolean }) =>
    writing(flags, async (database) => {
      await setDestination(database, STOCK, null, flags).catch((error: unknown) => {
        if (error instanceof SettingsError) error.message += ' with --discard-unsent';
        throw error;
      });
      await printDestination(database, flags);
    }),
  );
  return new Command('outcomes')
    .description("Show or change the destination of the ledger's outcome events")
    .addCommand(show)
    .addCommand(set)
    .addCommand(off);
}

async function move(name: string, flags: CommonFlags & BrokerFlags): Promise<void> {
  const { adapter, settings } = await resolveBroker(flags, adapters);
  if (name === '' || name.includes('://')) {
    throw new SettingsError("give the destination's name here, and its URL as --broker");
  }
  const destination = adapter.destination(settings.url, name);
  await writing(flags, async (database) => {
    await setDestination(database, STOCK, destination);
    await printDestination(database, flags);
  });
}

async function printDestination(database: Database, { json }: CommonFlags): Promise<void> {
  const [ledger] = (await statusOfAll(database)) as [InboxStatus];
  const { destination, outboxMessages, outboxAgeSeconds } = ledger;
  const lines = destination
    ? fields({ Destination: describeDestination(destination), Outbox: describeOutbox(ledger) })
    : ['Outcomes are off.'];
  await printResult(json, { destination, outboxMessages, outboxAgeSeconds }, lines);
}
