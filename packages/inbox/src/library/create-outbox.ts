import { randomUUID } from 'node:crypto';
import { refuseUnknownOptions, SettingsError } from '@acklast/core';
import {
  addToOutbox,
  findOutbox,
  hearCommits,
  joinedWork,
  type Query,
  transactionOf,
} from '@acklast/postgres';
import { outboxMessage } from '../handler/publish.js';
import { runInbox } from '../run.js';
import { queryOf } from './client.js';
import { relayTo } from './encode.js';
import { untilDone } from './once.js';
import { Service } from './service.js';
import { checkService, SERVICE_OPTIONS } from './settings.js';
import type { ServiceOptions, UserOutbox } from './types.js';

/** Publishes from a service's own transactions. It does no I/O until `publish` or `run`. */
export function createOutbox(options: ServiceOptions): UserOutbox {
  refuseUnknownOptions('createOutbox', options, SERVICE_OPTIONS);
  checkService('createOutbox', options);
  const { name, pool, publisher } = options;
  const service = new Service(options);
  const { database, observe } = service;
  const { schemaName } = database;

  const onPool: Query = (text, values) =>
    database.withConnection(
      async ({ query }) => (await query<Record<string, unknown>>(text, values)).rows,
    );
  const create = untilDone(() =>
    service.prepare().then(() => findOutbox(onPool, schemaName, name)),
  );
  let known: string | undefined;

  const publish: UserOutbox['publish'] = async (client, value, given = {}) => {
    const query = queryOf(client);
    const message = outboxMessage(randomUUID(), value, given, undefined);
    // The ledger's savepoint could undo it. slonik's queries wait for that by themselves.
    const otherWork = (): unknown => !('maybeOne' in client) && joinedWork(client);
    // While it waits, its transaction may end, and the message would then commit alone.
    const transaction = known && !otherWork() ? undefined : await transactionOf(query);
    // Callers may hold all of the pool, so an outbox that exists is found through their client.
    known ??= ((await findOutbox(query, schemaName, name)) ?? (await create())) as string;
    while (otherWork()) await otherWork();
    if (await addToOutbox(query, schemaName, known, message, transaction)) return message.id;
    throw new SettingsError('publish: its transaction ended first; await it before the commit');
  };

  return service.expose({ publish }, { source: undefined, publisher }, async (controls) => {
    known ??= (await create().catch(() => undefined)) as string | undefined;
    await runInbox({
      ...controls,
      database,
      name,
      kind: 'relay',
      feeds: [],
      defaultGroup: name,
      ordered: false,
      publisherFor: relayTo(options, observe),
      tasks: [(stop, _, due) => hearCommits(pool, name, due.outbox, stop)],
    });
  });
}
