import { SettingsError } from '@acklast/core';
import { type AnyClient, joinedDatabase, type Query } from '@acklast/postgres';

/** A caller's transaction. */
export type OutboxClient = AnyClient;

export function queryOf(client: OutboxClient): Query {
  if (typeof client?.query !== 'function' || 'totalCount' in client || 'configuration' in client) {
    throw new SettingsError(
      "publish: the first argument must be your transaction's client, not its pool",
    );
  }
  return (text, values) =>
    joinedDatabase(client, '').withConnection(
      async ({ query }) => (await query<Record<string, unknown>>(text, values)).rows,
    );
}
