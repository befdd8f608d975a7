import { adapters } from '@acklast/api';
import { ledgerProgram } from '@acklast/ledger/runtime';
import { addBrokerOptions, type BrokerFlags, resolveBroker } from '@acklast/worker';
import { Command } from 'commander';
import { openInput } from '../input/open.js';
import { counted, note, printResult, withProgress } from '../output/terminal.js';
import { publishLines } from '../publish.js';
import { JSON_HELP } from './shared.js';

interface PublishFlags extends BrokerFlags {
  readonly json?: boolean;
}

const FLAWS_SHOWN = 20;

export function publishCommand(): Command {
  const command = new Command('publish')
    .description('Send events to the source, keyed and confirmed')
    .argument('<file>', 'JSON Lines, one event a line; - for standard input')
    .option('--json', JSON_HELP);
  return addBrokerOptions(command, ledgerProgram.defaults.source).action(publishFile);
}

async function publishFile(path: string, flags: PublishFlags): Promise<void> {
  const { adapter, settings } = await resolveBroker(flags, adapters);
  const publisher = adapter.publisher(settings);
  const input = await openInput(path);
  let flawed = 0;
  const published = await withProgress((setStatus) =>
    publishLines(input, publisher, {
      onConfirmed: (count) => setStatus(`${counted(count, 'message')} confirmed`),
      onFlaw(line, { reason, detail }) {
        if (++flawed <= FLAWS_SHOWN) note(`line ${line}: will be parked as ${reason}: ${detail}`);
      },
    }).finally(() => publisher.close()),
  );
  if (flawed > 0) {
    const cut = flawed > FLAWS_SHOWN ? ` The first ${FLAWS_SHOWN} are above.` : '';
    note(`Sent ${counted(flawed, 'line')} that the ledger will park.${cut}`);
  }
  await printResult(flags.json, { published, flawed }, [
    `Published ${counted(published, 'message')} to ${publisher.description}.`,
  ]);
}
