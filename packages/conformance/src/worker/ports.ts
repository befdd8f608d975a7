// The product's ports, wrapped so that a worker can be held at each cut point.
import {
  type Delivery,
  describeError,
  type Observation,
  type Publisher,
  type Source,
} from '@acklast/core';
import type { Database } from '@acklast/postgres';
import pg from 'pg';
import { pass, report } from './line.js';

const REPORTED_BYTES = 200;

export function watchSource(source: Source, reportPayloads: boolean): Source {
  const textOf = ({ payload }: Delivery): string =>
    Buffer.from(payload?.subarray(0, REPORTED_BYTES) ?? []).toString();
  return {
    description: source.description,
    async open(context) {
      const subscription = await source.open(context);
      return {
        async receive(max, signal) {
          const deliveries = await subscription.receive(max, signal);
          const payloads = reportPayloads ? deliveries.map(textOf) : [];
          report({ type: 'received', count: deliveries.length, payloads });
          return deliveries;
        },
        async acknowledge(settled) {
          await pass('beforeAcknowledge');
          await subscription.acknowledge(settled);
        },
        backlog: () => subscription.backlog(),
        close: () => subscription.close(),
      };
    },
  };
}

export function watchPublisher(publisher: Publisher): Publisher {
  return {
    description: publisher.description,
    waitsPerKey: publisher.waitsPerKey,
    async publish(messages) {
      await pass('beforePublish');
      await publisher.publish(messages);
      await pass('afterPublish');
    },
    close: () => publisher.close(),
  };
}

async function watchStatement<T>(text: string, send: () => Promise<T>): Promise<T> {
  if (text !== 'COMMIT') return send();
  await pass('beforeCommit');
  const reply = await send();
  await pass('afterCommit');
  return reply;
}

/** On a migrated ledger with no hold past its deadline, only a batch begins a transaction. */
export function watchDatabase(database: Database): Database {
  return {
    withConnection: (work) =>
      database.withConnection((connection) =>
        work({
          ...connection,
          async query(text, values, options) {
            const first = options?.before?.[0]?.text ?? text;
            if (first.startsWith('BEGIN')) await pass('beforeBegin');
            return watchStatement(text, () => connection.query(text, values, options));
          },
        }),
      ),
  };
}

/** A query object, as an inbox sends its COMMIT. It gets its reply through `callback`. */
interface Submitted {
  readonly text: string;
  callback(error: unknown, result?: unknown): void;
}

function watchCommit(commit: Submitted, send: () => unknown): void {
  const { callback } = commit;
  const reply = (): Promise<unknown> =>
    new Promise((resolve, reject) => {
      commit.callback = (error, result) => (error ? reject(error) : resolve(result));
      send();
    });
  watchStatement(commit.text, reply).then((result) => callback(null, result), callback);
}

/**
 * An inbox also commits to store and to claim messages. So a COMMIT is a cut point only if its
 * transaction has run `work`, a statement of the handler's.
 */
export function watchedPool(connectionString: string, work: string): pg.Pool {
  return new pg.Pool({ connectionString }).on('connect', (client) => {
    const { query } = client;
    let worked = false;
    client.query = ((...given: [string | Submitted, ...unknown[]]) => {
      const text = typeof given[0] === 'string' ? given[0] : given[0].text;
      const send = (): unknown => Reflect.apply(query, client, given);
      const isCutPoint = worked && text === 'COMMIT';
      worked = text === work || (worked && text !== 'COMMIT' && text !== 'ROLLBACK');
      return isCutPoint ? watchCommit(given[0] as Submitted, send) : send();
    }) as typeof query;
  });
}

/**
 * Reports a worker's progress and faults. Cases use them to know when to act and to explain a
 * failure, but judge the result by the database and the broker.
 */
export function observe(observation: Observation): void {
  if (observation.type === 'subscribed') {
    report({ type: 'subscribed' });
  } else if (observation.type === 'fault') {
    report({ type: 'fault', part: observation.part, message: describeError(observation.error) });
  } else if (observation.type === 'settled') {
    const { count, duplicates, blocked } = observation.batch;
    report({ type: 'settled', count, duplicates });
    if (blocked) report({ type: 'blocked' });
  }
}
