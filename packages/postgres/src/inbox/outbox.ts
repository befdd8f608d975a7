import { randomUUID } from 'node:crypto';
import type {
  Destination,
  Outbox,
  OutboxMessage,
  OutboxPage,
  OutgoingMessage,
  TraceContext,
} from '@acklast/core';
import type { Database } from '../database/port.js';
import { DURABLE, EXPENDABLE, rows, run, withSession } from '../database/session.js';
import { integers, interval, type Statement, sql, texts } from '../database/sql.js';
import { inboxId } from './registry.js';

type Head = [id: string, key: string | null, trace?: TraceContext];

interface Row {
  readonly id: number;
  readonly messages: readonly OutboxMessage[];
}

const PAGE_MESSAGES = 10_000;
const PAGE_BYTES = 4 * 1024 * 1024;
const LEASE_MS = 5000;

/**
 * A commit can be seen before a synchronous standby has it, if its wait was cut short. So the
 * statement that reads a page writes too, and its own commit waits for all that it has seen.
 */
const REPLICATED = sql`CASE current_setting('synchronous_standby_names')
  WHEN '' THEN ${EXPENDABLE} ELSE ${DURABLE} END`;

/** A relay's view of the outbox. Losing one of its writes only sends messages again. */
export function openOutbox(database: Database, name: string): Outbox<Destination | null> {
  const holder = randomUUID();
  const inbox = inboxId(name);
  // The lock's timeout keeps sessions from piling up behind one that waits for a standby.
  const lease = sql`
    INSERT INTO acklast.relays AS old SELECT ${inbox}, ${holder}, now() + ${interval(LEASE_MS)}
    WHERE set_config('lock_timeout', ${String(LEASE_MS)}, true) IS NOT NULL
    ON CONFLICT (inbox) DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at
      WHERE old.holder = excluded.holder OR old.expires_at < now()`;

  /** Reads the first rows with an ID from `first` to `last`. */
  async function take(first: number, last?: number): Promise<OutboxPage | undefined> {
    const { rows: taken } = await withSession(database, (session) =>
      session.run<{ id: string; heads: string; payloads: string; newest: string }>(sql`
        WITH lease AS (${lease} RETURNING ${REPLICATED})
        SELECT id::text, heads, payloads,
               (SELECT max(id) FROM acklast.outbox WHERE inbox = ${inbox})::text AS newest
        FROM (
          SELECT id, heads, payloads, sum(messages) OVER earlier AS messages_before,
                 sum(octet_length(payloads)) OVER earlier AS bytes_before
          FROM (
            SELECT * FROM acklast.outbox WHERE inbox = ${inbox}
              AND id BETWEEN ${first}::int8 AND ${last ?? Number.MAX_SAFE_INTEGER}::int8
            ORDER BY id LIMIT 1000
          ) oldest
          WINDOW earlier AS (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
        ) page
        WHERE EXISTS (SELECT FROM lease) AND (messages_before IS NULL
          OR messages_before < ${PAGE_MESSAGES} AND bytes_before < ${PAGE_BYTES})
        ORDER BY page.id`),
    );
    const end = taken.at(-1);
    if (!end) return undefined;
    const page = taken.map((row): Row => {
      const payloads = row.payloads.split('\n');
      const messages = (JSON.parse(row.heads) as Head[]).map(([id, key, trace], index) => {
        return { id, key: key ?? undefined, trace, payload: payloads[index] as string };
      });
      return { id: Number(row.id), messages };
    });
    return {
      messages: page.flatMap((row) => row.messages),
      async remove(unsent) {
        await run(database, removal(inbox, page, unsent));
      },
      // A cursor skips a transaction that commits late. Whatever follows such a one under the same
      // key is newer than the first page, so stopping there keeps order.
      next: () => take(Number(end.id) + 1, last ?? Number(end.newest)),
    };
  }

  return {
    leaseMs: LEASE_MS,
    take: () => take(0),
    async waiting() {
      const [found] = await rows<{ destination: Destination | null }>(
        database,
        sql`SELECT destination FROM acklast.inboxes i
            WHERE name = ${name} AND (SELECT min(id) FROM acklast.outbox WHERE inbox = i.id) > 0`,
      );
      return found;
    },
    async renew() {
      await run(database, sql`${lease} RETURNING ${EXPENDABLE}`);
    },
    async release() {
      await run(
        database,
        sql`DELETE FROM acklast.relays WHERE holder = ${holder} RETURNING ${EXPENDABLE}`,
      );
    },
  };
}

function headOf(id: string, key: string | undefined, trace: TraceContext | undefined): Head {
  return trace ? [id, key ?? null, trace] : [id, key ?? null];
}

/** Deletes the rows that were sent whole, and takes what was sent out of the others. */
function removal(
  inbox: Statement,
  page: readonly Row[],
  unsent: ReadonlySet<OutgoingMessage>,
): Statement {
  const sent: number[] = [];
  const cut: Row[] = [];
  for (const { id, messages } of page) {
    const left = messages.filter((message) => unsent.has(message));
    if (left.length === 0) sent.push(id);
    else if (left.length < messages.length) cut.push({ id, messages: left });
  }
  const deletion = sql`
    DELETE FROM acklast.outbox WHERE inbox = ${inbox} AND id = ANY (${integers(sent)})
    RETURNING ${EXPENDABLE}`;
  if (cut.length === 0) return deletion;
  const heads = cut.map(({ messages }) =>
    messages.map(({ id, key, trace }) => headOf(id, key, trace)),
  );
  return sql`
    WITH sent AS (${deletion})
    UPDATE acklast.outbox o SET messages = cut.messages, heads = cut.heads, payloads = cut.payloads
    FROM unnest(
      ${integers(cut.map((row) => row.id))}, ${integers(cut.map((row) => row.messages.length))},
      ${texts(heads.map((each) => JSON.stringify(each)))},
      ${texts(cut.map((row) => row.messages.map((message) => message.payload).join('\n')))}
    ) AS cut (id, messages, heads, payloads)
    WHERE o.inbox = ${inbox} AND o.id = cut.id RETURNING ${EXPENDABLE}`;
}
