import { MEANINGS, type Meaning } from '@acklast/core/stock';
import { type Alias, listAliases, removeAlias, setAlias } from '@acklast/ledger/runtime';
import { Argument, Command } from 'commander';
import { type Columns, printList } from '../output/table.js';
import { printResult } from '../output/terminal.js';
import { type CommonFlags, ledgerName, reading, withCommonOptions, writing } from './shared.js';

const COLUMNS: Columns<Alias> = { NAME: (row) => row.name, MEANS: (row) => row.meaning };
const NAME_HELP = "a producer's name for a field, or for a type of event";

export function aliasesCommand(): Command {
  const list = new Command('list').description('List the aliases');
  const set = new Command('set')
    .description('Say what a name means, to every worker and retry from now on')
    .argument('<name>', NAME_HELP, ledgerName)
    .addArgument(new Argument('<meaning>', 'a field, a type, or nothing').choices(MEANINGS));
  const remove = new Command('remove')
    .description('Forget an alias')
    .argument('<name>', NAME_HELP, ledgerName);
  return new Command('aliases')
    .description("Say what a producer's own field names and types of event mean")
    .addCommand(withCommonOptions(list).action(printAliases))
    .addCommand(withCommonOptions(set).action(define))
    .addCommand(withCommonOptions(remove).action(forget));
}

function printAliases(flags: CommonFlags): Promise<void> {
  return reading(flags, (database) =>
    printList({ ...flags, columns: COLUMNS, empty: 'No aliases.' }, async (onPage) =>
      onPage(await listAliases(database)),
    ),
  );
}

async function define(name: string, meaning: Meaning, flags: CommonFlags): Promise<void> {
  await writing(flags, (database) => setAlias(database, { name, meaning }));
  await printResult(flags.json, { name, meaning }, [
    `${JSON.stringify(name)} now means ${meaning}. To apply what it parked:`,
    '  acklast parked retry --inbox stock --reason invalid',
  ]);
}

async function forget(name: string, flags: CommonFlags): Promise<void> {
  if (!(await writing(flags, (database) => removeAlias(database, name)))) {
    throw new Error(`${JSON.stringify(name)} has no alias; see \`acklast aliases list\``);
  }
  await printResult(flags.json, { removed: name }, [`Removed ${JSON.stringify(name)}.`]);
}
