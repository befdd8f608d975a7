import { connectDatabase, type OwnDatabase } from '@acklast/postgres';
import type { Command } from 'commander';
import { type ConnectionFlags, connectionOptions, readConnection } from './connection.js';
import { addGroup } from './options.js';

export type DatabaseFlags = Omit<ConnectionFlags<'database'>, 'databaseCredentialsFile'>;

export function addDatabaseOptions(command: Command): Command {
  const url = 'postgres://user:password@host:port[,host:port]/name';
  return addGroup(command, 'Database:', connectionOptions('database', url));
}

/** Connects on first use. The caller closes it. */
export function resolveDatabase(flags: DatabaseFlags): OwnDatabase {
  return connectDatabase(readConnection(flags, 'database'));
}
