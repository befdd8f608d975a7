import { ANY_SCHEMA, LEDGER_SCHEMA } from '@acklast/ledger/runtime';
import {
  checkSchemaName,
  distribute,
  migrate,
  planAfter,
  planMigrations,
  printMigrations,
  type Schema,
} from '@acklast/postgres';
import { Command, Option } from 'commander';
import { printResult, withProgress } from '../output/terminal.js';
import { type CommonFlags, connected, withCommonOptions } from './shared.js';

interface MigrateFlags extends CommonFlags {
  readonly print?: boolean;
  readonly ledger: boolean;
  readonly distribute?: boolean;
  readonly concurrently?: boolean;
}

export function migrateCommand(): Command {
  const command = new Command('migrate')
    .description('Create or upgrade the acklast schema')
    .option('--print', 'only print the SQL that the database lacks; with no database, all of it')
    .option('--no-ledger', "create no stock tables, as for a library's own database")
    .addOption(
      new Option('--distribute', 'spread the tables that grow over a Citus cluster').conflicts(
        'print',
      ),
    )
    .option('--concurrently', 'with --distribute: let workers go on while the tables are copied');
  return withCommonOptions(command).action((flags: MigrateFlags) => {
    if (flags.concurrently && !flags.distribute)
      throw new Error('--concurrently needs --distribute');
    return (flags.print ? printSql : run)(flags, flags.ledger ? LEDGER_SCHEMA : ANY_SCHEMA);
  });
}

async function run(flags: MigrateFlags, schema: Schema): Promise<void> {
  const result = await withProgress((setStatus) =>
    connected(flags, async (database) => {
      setStatus('Migrating');
      const applied = await migrate(database, schema);
      const onTable = (table: string): void => setStatus(`Distributing ${table}`);
      return {
        applied,
        distributed:
          flags.distribute && (await distribute(database, schema, { ...flags, onTable })),
      };
    }),
  );
  await printResult(flags.json, result, [
    ...result.applied.map((name) => `Applied ${name}.`),
    ...(result.distributed || []).map((table) => `Distributed ${table}.`),
    'The schema is up to date.',
  ]);
}

async function printSql(flags: MigrateFlags, schema: Schema): Promise<void> {
  const plan =
    (flags.database ?? flags.databaseUrlFile)
      ? await connected(flags, (database) => planMigrations(database, schema))
      : planAfter([], schema);
  const sql = printMigrations(plan, checkSchemaName(flags.schema));
  await printResult(flags.json, { sql }, sql.split('\n'));
}
