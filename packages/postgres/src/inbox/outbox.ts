import { randomBytes, randomUUID } from 'node:crypto';
import type { Outbox, OutboxMessage, OutboxPage, OutboxWriter, TraceContext } from '@acklast/core';
import type { Database } from '../database/port.js';
import { EXPENDABLE, rows, run, withSession } from '../database/session.js';
import { integers, interval, type Statement, sql, texts } from '../database/sql.js';
import { inboxId } from './registry.js';

/** Where an inbox's outbox is sent. `broker` is a URL with no user or password. */
export interface Destination {
  readonly broker: string;
  readonly name: string;
}

type Head = [id: string, key: string | null, trace?: TraceContext];

const ROW_MESSAGES = 2500;
const ROW_CHARACTERS = 1024 * 1024;
const PAGE_MESSAGES = 10_000;
const PAGE_BYTES = 4 * 1024 * 1024;
/** Well past W3C's limits. A longer header could make the message too large for its broker. */
const MAX_TRACE_CHARACTERS = 1024;
const LEASE_MS = 5000;

/** Collects a transaction's messages into a few rows. */
export class OutboxBuffer implements OutboxWriter {
  readonly hasDestination: boolean;
  readonly #inbox: number;
  readonly #rows: { heads: Head[]; payloads: string[]; characters: number }[] = [];
  #prefix: string | undefined;
  #issued = 0;

  constructor(inbox: number, hasDestination: boolean) {
    this.#inbox = inbox;
    this.hasDestination = hasDestination;
  }

  get isEmpty(): boolean {
    return this.#rows.length === 0;
  }

  /** Random, since a counter would repeat after a restore and a broker would drop the repeats. */
  nextId(): string {
    this.#prefix ??= randomBytes(12).toString('base64url');
    return `${this.#prefix}.${this.#issued++}`;
  }

  add({ id, key, payload, trace }: OutboxMessage): void {
    let row = this.#rows.at(-1);
    if (!row || row.heads.length === ROW_MESSAGES || row.characters > ROW_CHARACTERS) {
      row = { heads: [], payloads: [], characters: 0 };
      this.#rows.push(row);
    }
    const traced =
      trace && trace.traceparent.length + (trace.tracestate?.length ?? 0) <= MAX_TRACE_CHARACTERS;
    row.heads.push(traced ? [id, key ?? null, trace] : [id, key ?? null]);
    row.payloads.push(payload);
    row.characters += payload.length;
  }

  /** Row IDs are drawn while the batch's locks are held, so for one key they follow commit order. */
  drain(): Statement[] {
    const drained = this.#rows.splice(0);
    if (drained.length === 0) return [];
    return [
      sql`INSERT INTO acklast.outbox (inbox, messages, heads, payloads)
          SELECT ${this.#inbox}::int2, unnest(${integers(drained.map((row) => row.heads.length))}),
                 unnest(${texts(drained.map((row) => JSON.stringify(row.heads)))}),
                 unnest(${texts(drained.map((row) => row.payloads.join('\n')))})`,
    ];
  }
}

/** A relay's view of the outbox. Losing one of its writes only sends messages again. */
export function openOutbox(database: Database, name: string): Outbox<Destination | null> {
  const holder = randomUUID();
  const inbox = inboxId(name);
  const lease = sql`
    INSERT INTO acklast.relays AS old VALUES (${inbox}, ${holder}, now() + ${interval(LEASE_MS)})
    ON CONFLICT (inbox) DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at
      WHERE old.holder = excluded.holder OR old.expires_at < now()
    RETURNING ${EXPENDABLE}`;

  async function take(): Promise<OutboxPage | undefined> {
    // Always from the oldest row that is left: a cursor would skip a transaction that commits late.
    const { rows: taken } = await withSession(database, (session) =>
      session.run<{ id: string; heads: string; payloads: string }>(sql`
        WITH lease AS (${lease})
        SELECT id::text, heads, payloads FROM (
          SELECT id, heads, payloads, sum(messages) OVER earlier AS messages_before,
                 sum(octet_length(payloads)) OVER earlier AS bytes_before
          FROM (SELECT * FROM acklast.outbox WHERE inbox = ${inbox} ORDER BY id LIMIT 1000) oldest
          WINDOW earlier AS (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
        ) page
        WHERE EXISTS (SELECT FROM lease) AND (messages_before IS NULL
          OR messages_before < ${PAGE_MESSAGES} AND bytes_before < ${PAGE_BYTES})
        ORDER BY page.id`),
    );
    if (taken.length === 0) return undefined;
    const ids = integers(taken.map((row) => Number(row.id)));
    return {
      messages: taken.flatMap((row) => {
        const payloads = row.payloads.split('\n');
        return (JSON.parse(row.heads) as Head[]).map(([id, key, trace], index) => {
          return { id, key: key ?? undefined, trace, payload: payloads[index] as string };
        });
      }),
      async remove() {
        await run(
          database,
          sql`DELETE FROM acklast.outbox WHERE inbox = ${inbox} AND id = ANY (${ids})
              RETURNING ${EXPENDABLE}`,
        );
      },
    };
  }

  return {
    leaseMs: LEASE_MS,
    take,
    async waiting() {
      const [found] = await rows<{ destination: Destination | null }>(
        database,
        sql`SELECT destination FROM acklast.inboxes i
            WHERE name = ${name} AND (SELECT min(id) FROM acklast.outbox WHERE inbox = i.id) > 0`,
      );
      return found;
    },
    async renew() {
      await run(database, lease);
    },
    async release() {
      await run(database, sql`DELETE FROM acklast.relays WHERE holder = ${holder}`);
    },
  };
}
