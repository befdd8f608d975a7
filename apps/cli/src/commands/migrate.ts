import { ANY_SCHEMA, LEDGER_SCHEMA } from '@acklast/ledger/runtime';
import {
  checkSchemaName,
  migrate,
  planAfter,
  planMigrations,
  printMigrations,
  type Schema,
} from '@acklast/postgres';
import { Command } from 'commander';
import { printResult, withProgress } from '../output/terminal.js';
import { type CommonFlags, connected, withCommonOptions } from './shared.js';

interface MigrateFlags extends CommonFlags {
  readonly print?: boolean;
  readonly ledger: boolean;
}

export function migrateCommand(): Command {
  const command = new Command('migrate')
    .description('Create or upgrade the acklast schema')
    .option('--print', 'only print the SQL that the database lacks; with no database, all of it')
    .option('--no-ledger', "create no stock tables, as for a library's own database");
  return withCommonOptions(command).action((flags: MigrateFlags) =>
    (flags.print ? printSql : run)(flags, flags.ledger ? LEDGER_SCHEMA : ANY_SCHEMA),
  );
}

async function run(flags: MigrateFlags, schema: Schema): Promise<void> {
  const applied = await withProgress((setStatus) => {
    setStatus('Migrating');
    return connected(flags, (database) => migrate(database, schema));
  });
  const lines = [...applied.map((name) => `Applied ${name}.`), 'The schema is up to date.'];
  await printResult(flags.json, { applied }, lines);
}

async function printSql(flags: MigrateFlags, schema: Schema): Promise<void> {
  const plan =
    (flags.database ?? flags.databaseUrlFile)
      ? await connected(flags, (database) => planMigrations(database, schema))
      : planAfter([], schema);
  const sql = printMigrations(plan, checkSchemaName(flags.schema));
  await printResult(flags.json, { sql }, sql.split('\n'));
}
