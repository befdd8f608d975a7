import { migrate } from '@acklast/postgres';
import { Command } from 'commander';
import { printResult, withProgress } from '../output/terminal.js';
import { type CommonFlags, connected, withCommonOptions } from './shared.js';

export function migrateCommand(): Command {
  const command = new Command('migrate').description('Create or upgrade the acklast schema');
  return withCommonOptions(command).action(async (flags: CommonFlags) => {
    const applied = await withProgress((setStatus) => {
      setStatus('Migrating');
      return connected(flags, migrate);
    });
    const lines = [...applied.map((name) => `Applied ${name}.`), 'The schema is up to date.'];
    await printResult(flags.json, { applied }, lines);
  });
}
