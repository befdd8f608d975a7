// The two outboxes, each with its relay to a Kafka topic. They run in the harness's own process.
import { randomUUID } from 'node:crypto';
import type { BrokerSettings } from '@acklast/core';
import { createOutbox } from '@acklast/inbox';
import { kafkaPublisher } from '@acklast/kafka';
import kafkajs from 'kafkajs';
import type pg from 'pg';
import {
  createReplicationSemaphoreConcurrencyController,
  DatabaseSetup,
  getDisabledLogger,
  initializeMessageStorage,
  initializePollingMessageListener,
  initializeReplicationMessageListener,
} from 'pg-transactional-outbox';
import { kafkaClient } from './brokers/kafka.js';
import type { Defer } from './cleanup.js';
import type { Settings } from './contenders/contender.js';
import type { BenchDatabase } from './database.js';

export interface Order {
  readonly n: number;
  readonly customer: string;
}

export interface BenchOutbox {
  write(client: pg.PoolClient, order: Order): Promise<unknown>;
  /** Starts the relay, and returns the function that stops it. */
  relay(): Promise<() => Promise<unknown>>;
}

export interface OutboxRig {
  readonly database: BenchDatabase;
  readonly topic: BrokerSettings;
  readonly settings: Settings;
  /** Called when the broker has confirmed an order. */
  readonly onSent: (n: number) => void;
  readonly defer: Defer;
}

export async function acklastOutbox({ database, topic, onSent }: OutboxRig): Promise<BenchOutbox> {
  const kafka = kafkaPublisher(topic);
  const outbox = createOutbox({
    name: 'orders',
    pool: database.pool,
    publisher: {
      ...kafka,
      async publish(messages) {
        await kafka.publish(messages);
        for (const { payload } of messages) onSent(JSON.parse(String(payload)).n);
      },
    },
  });
  await outbox.run({ untilIdle: true });
  return {
    write: (client, order) => outbox.publish(client, order, { key: order.customer }),
    async relay() {
      void outbox.run();
      await outbox.started;
      return outbox.stop;
    },
  };
}

/** With its optional protections off, and no order kept, both of which make it faster. */
export async function packageOutbox({
  database,
  topic,
  settings,
  onSent,
  defer,
}: OutboxRig): Promise<BenchOutbox> {
  const { concurrency = 1, listener } = settings;
  const { pool, url: connectionString } = database;
  const table = {
    outboxOrInbox: 'outbox',
    database: '',
    schema: 'public',
    table: 'outbox',
    listenerRole: '',
    nextMessagesName: 'next_messages',
  } as const;
  await pool.query(DatabaseSetup.dropAndCreateTable(table));
  if (listener === 'polling') {
    await pool.query(DatabaseSetup.createPollingFunction(table));
    await pool.query(DatabaseSetup.setupPollingIndexes(table));
  } else {
    await pool.query(`CREATE PUBLICATION outbox FOR TABLE outbox WITH (publish = 'insert')`);
    await pool.query(`SELECT pg_create_logical_replication_slot($1, 'pgoutput')`, [topic.name]);
  }
  const producer = kafkaClient(topic.url).producer({
    createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
  });
  await producer.connect();
  defer(() => producer.disconnect());

  const logger = getDisabledLogger();
  const config = {
    outboxOrInbox: 'outbox',
    dbListenerConfig: { connectionString },
    dbHandlerConfig: { connectionString, max: concurrency, idleTimeoutMillis: 0 },
    settings: {
      ...{
        dbSchema: 'public',
        dbTable: 'outbox',
        dbPublication: 'outbox',
        dbReplicationSlot: topic.name,
      },
      ...{
        enableMaxAttemptsProtection: false,
        enablePoisonousMessageProtection: false,
        messageCleanupIntervalInMs: 0,
      },
      ...{
        nextMessagesFunctionName: 'next_messages',
        nextMessagesBatchSize: concurrency,
        nextMessagesPollingIntervalInMs: 50,
      },
    },
  } as const;
  const handler = {
    async handle({ payload }: { readonly payload: unknown }): Promise<void> {
      const { n, customer } = payload as Order;
      await producer.send({
        topic: topic.name,
        messages: [{ key: customer, value: JSON.stringify(payload) }],
      });
      onSent(n);
    },
  };
  const store = initializeMessageStorage(config, logger);
  const about = { aggregateType: 'order', messageType: 'placed', concurrency: 'parallel' } as const;
  return {
    write: (client, payload) =>
      store({ id: randomUUID(), aggregateId: payload.customer, ...about, payload }, client),
    async relay() {
      const [stop] =
        listener === 'polling'
          ? initializePollingMessageListener(config, handler, logger, {
              batchSizeStrategy: async () => concurrency,
            })
          : initializeReplicationMessageListener(config, handler, logger, {
              concurrencyStrategy: createReplicationSemaphoreConcurrencyController(concurrency),
            });
      return stop;
    },
  };
}
