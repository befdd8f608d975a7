// A consumer to kill. Its argument is a plan, as JSON, that says where it signals itself.
import { readFileSync, writeSync } from 'node:fs';
import { fileSource } from '@acklast/file';
import { createInbox, createOutbox } from '@acklast/inbox';
import pg from 'pg';
import { z } from 'zod';

const {
  url,
  name,
  log,
  naive,
  cut,
  commit = 1,
  signal = 'SIGKILL',
  ...plan
} = JSON.parse(process.argv[2]);
const pool = new pg.Pool({ connectionString: url });
const insert = `INSERT INTO ${name} (id) SELECT unnest($1::text[])`;

let reached = false;
function at(point) {
  if (point !== cut || reached) return;
  reached = true;
  writeSync(1, `${point}\n`);
  process.kill(process.pid, signal);
}

let commits = 0;
pool.on('connect', (client) => {
  const query = client.query.bind(client);
  // Other transactions commit too, but only a batch draws a number.
  let isBatch = false;
  client.query = (config, ...rest) => {
    const text = config.text ?? config;
    const endsBatch = isBatch && text === 'COMMIT';
    isBatch = text !== 'COMMIT' && (isBatch || /nextval\('acklast.batches/.test(text));
    if (!endsBatch || ++commits !== commit) return query(config, ...rest);
    cutCommit(config).then((result) => config.callback(null, result), config.callback);
  };

  /** Sends the last writes apart from their COMMIT, as a slonik pool does, to cut between them. */
  async function cutCommit({ commands }) {
    for (const { text, values } of commands) await query(text, values);
    at('before commit');
    return query('COMMIT').finally(() => at('after commit'));
  }
});

/** The write and the mark each commit by themselves, in the order given. */
async function consumeNaively() {
  const { id } = JSON.parse(readFileSync(log, 'utf8'));
  if ((await pool.query(`SELECT FROM ${name}_seen WHERE id = $1`, [id])).rowCount > 0) return;
  const steps = {
    write: () => pool.query(insert, [[id]]),
    mark: () => pool.query(`INSERT INTO ${name}_seen VALUES ($1)`, [id]),
  };
  for (const step of naive) {
    await steps[step]();
    at(`after ${step}`);
  }
}

async function handleBatch(messages, tx) {
  const ids = messages.map(({ id }) => id);
  await tx.query(insert, [ids]);
  if (plan.lock) await tx.query(`SELECT FROM ${name} FOR UPDATE`);
  at('after write');
  if (ids.includes('poison')) at('poison');
  if (plan.failing) throw new Error('failing');
}

if (naive) await consumeNaively();
else if (plan.relayTo) {
  const publish = async () => at('sending');
  const publisher = { description: plan.relayTo, publish, close: async () => {} };
  await createOutbox({ name, pool, publisher }).run({ untilIdle: true });
} else {
  await createInbox({
    name,
    pool,
    source: fileSource({ url: `file:${log}` }),
    schema: z.object({ id: z.string() }),
    id: ({ id }) => id,
    ...(plan.batched ? { handleBatch } : { handle: (message, tx) => handleBatch([message], tx) }),
    mode: plan.mode,
    leaseMs: 300,
    retry: { maxTries: 2, firstDelayMs: 1 },
    observe() {},
  }).run({ untilIdle: true });
}
await pool.end();
