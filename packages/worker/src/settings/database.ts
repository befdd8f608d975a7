import { connectDatabase, DEFAULT_SCHEMA_NAME, type OwnDatabase } from '@acklast/inbox/runtime';
import type { Command } from 'commander';
import { type ConnectionFlags, connectionOptions, readConnection } from './connection.js';
import { addGroup, setting } from './options.js';

export type DatabaseFlags = Omit<ConnectionFlags<'database'>, 'databaseCredentialsFile'> & {
  readonly schema?: string | undefined;
  readonly migrate?: boolean | undefined;
};

export function addDatabaseOptions(command: Command): Command {
  const url = 'postgres://user:password@host:port[,host:port]/name';
  return addGroup(command, 'Database:', [
    ...connectionOptions('database', url),
    setting('--schema <name>', "the schema for acklast's tables").default(DEFAULT_SCHEMA_NAME),
    setting('--no-migrate', 'never create or upgrade those tables; stop if that is due'),
  ]);
}

/** Connects on first use. The caller closes it. */
export function resolveDatabase(flags: DatabaseFlags): OwnDatabase {
  return connectDatabase({ ...readConnection(flags, 'database'), schemaName: flags.schema });
}
