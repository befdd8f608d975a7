import { randomUUID } from 'node:crypto';
import { type Entry, LeaseLostError, type Message, type Verdict } from '@acklast/core';
import type { Database } from '../database/port.js';
import { EXPENDABLE, rows, run, type Session, withSession } from '../database/session.js';
import {
  blobs,
  integers,
  interval,
  type Statement,
  sql,
  storable,
  texts,
} from '../database/sql.js';
import { envelopeOf, STORED_DELIVERY, type StoredDelivery } from './envelope.js';
import { inboxId } from './registry.js';

export interface Judged {
  readonly message: Message;
  readonly verdict: Verdict;
}

interface Writer {
  readonly session: Session;
  readonly inbox: number;
  readonly batch: number;
}

/** Records the verdicts that put a message into `pending`, or take it out. */
export async function writePending(tx: Writer, judged: readonly Judged[]): Promise<void> {
  const { session, inbox } = tx;
  const keys = [...new Set(judged.flatMap(({ message }) => message.orderKey ?? []))];
  // Otherwise a message could queue behind one that is just leaving, and never be let through.
  if (keys.length > 0) {
    await session.run(
      sql`SELECT pg_advisory_xact_lock(hashtext('acklast.pending'), ${inbox}::int4)`,
    );
  }
  const leased = judged.filter(({ message }) => message.lease);
  const arriving = judged.filter(
    (each) => !each.message.lease && each.verdict.state === 'RECEIVED',
  );
  if (leased.length > 0) await endLeases(tx, leased);
  if (arriving.length > 0) await session.run(insert(inbox, arriving));
  if (keys.length === 0) return;
  await session.run(sql`
    UPDATE acklast.pending SET waiting = false
    WHERE waiting AND position = ANY (ARRAY(
      SELECT (SELECT min(position) FROM acklast.pending WHERE inbox = ${inbox} AND order_key = key)
      FROM unnest(${texts(keys)}) key))`);
}

/** Three arrays: tries, delay in milliseconds, and error. All are null unless RECEIVED. */
function retryColumns(judged: readonly Judged[]): Statement {
  const received = judged.map(({ verdict }) =>
    verdict.state === 'RECEIVED' ? verdict : undefined,
  );
  return sql`${integers(received.map((each) => each?.tries ?? null))},
    ${integers(received.map((each) => (each ? Math.round(each.delayMs) : null)))},
    ${texts(received.map((each) => each?.error && storable(each.error)))}`;
}

function insert(inbox: number, arriving: readonly Judged[]): Statement {
  const messages = arriving.map(({ message }) => message);
  return sql`
    INSERT INTO acklast.pending
      (inbox, event_id, order_key, waiting, run_at, tries, error, payload, envelope)
    SELECT ${inbox}::int2, id, key, key IS NOT NULL, statement_timestamp() + ${interval(sql`delay`)},
           tries, error, payload, envelope
    FROM unnest(
      ${texts(messages.map((each) => each.id))}, ${texts(messages.map((each) => each.orderKey))},
      ${blobs(messages.map((each) => each.delivery.payload))},
      ${texts(messages.map((each) => envelopeOf(each.delivery)))}, ${retryColumns(arriving)}
    ) WITH ORDINALITY AS new (id, key, payload, envelope, tries, delay, error, n)
    ORDER BY n`;
}

/** Two arrays: the position and the claim number that make up each lease's token. */
function leaseColumns(tokens: readonly string[]): Statement {
  const part = (index: number): Statement =>
    integers(tokens.map((token) => Number(token.split(':')[index])));
  return sql`${part(0)}, ${part(1)}`;
}

async function endLeases(
  { session, inbox, batch }: Writer,
  leased: readonly Judged[],
): Promise<void> {
  const refusals = leased.map(({ verdict }) => ('reason' in verdict ? verdict : undefined));
  const ended = await session.json<number>(sql`
    WITH held AS (
      SELECT p.event_id, v.* FROM unnest(
        ${leaseColumns(leased.map(({ message }) => message.lease?.token ?? ''))},
        ${texts(leased.map(({ verdict }) => verdict.state))}, ${retryColumns(leased)},
        ${texts(refusals.map((each) => each?.reason))}, ${texts(refusals.map((each) => each?.detail))}
      ) AS v (position, claims, state, tries, delay, error, reason, detail)
      JOIN acklast.pending p USING (position, claims) WHERE p.processing FOR UPDATE OF p
    ), again AS (
      UPDATE acklast.pending p SET processing = false, tries = held.tries, error = held.error,
             run_at = statement_timestamp() + ${interval(sql`delay`)}
      FROM held WHERE p.position = held.position AND state = 'RECEIVED'
    ), done AS (
      DELETE FROM acklast.pending p USING held
      WHERE p.position = held.position AND state <> 'RECEIVED'
    ), marked AS (
      UPDATE acklast.markers m SET settled_at = statement_timestamp(), batch = ${batch},
             reason = held.reason, detail = held.detail
      FROM held WHERE m.event_id = held.event_id AND m.inbox = ${inbox} AND state = 'PROCESSED'
    )
    SELECT count(*)::text AS json FROM held`);
  if (ended !== leased.length) throw leaseLost();
}

function leaseLost(): LeaseLostError {
  return new LeaseLostError('another worker has taken the message over');
}

/** Starts a transaction on leased messages: checks that they are still ours, and names it so. */
export async function enterLeases(session: Session, entries: readonly Entry[]): Promise<void> {
  const tokens = entries.flatMap((entry) => (entry.kind === 'message' && entry.lease?.token) || []);
  const held = await session.json<number>(sql`
    SELECT count(*)::text AS json, set_config('application_name', min(holder), true)
    FROM unnest(${leaseColumns(tokens)}) AS held (position, claims)
    JOIN acklast.pending USING (position, claims) WHERE processing`);
  if (held !== tokens.length) throw leaseLost();
}

/** Those of `keys` that a stored message has, so that later ones must wait. */
export async function busyKeys(tx: Writer, keys: readonly string[]): Promise<Set<string>> {
  if (keys.length === 0) return new Set();
  const found = await tx.session.rows<{ key: string }>(sql`
    SELECT key FROM unnest(${texts(keys)}) key,
      LATERAL (SELECT FROM acklast.pending WHERE inbox = ${tx.inbox} AND order_key = key LIMIT 1) p`);
  return new Set(found.map((row) => row.key));
}

export interface Claimed extends StoredDelivery {
  readonly token: string;
  readonly id: string;
  readonly content: string;
  readonly orderKey: string | null;
  readonly tries: number;
  readonly crashes: number;
  readonly takenOver: boolean;
}

export interface ClaimOptions {
  readonly limit: number;
  readonly leaseMs: number;
  /** Whether this process is handling nothing, so that a crash would be this message's doing. */
  readonly idle: boolean;
}

const MAX_CLAIM_BYTES = 8 * 1024 * 1024;

/**
 * Leases due messages. One whose lease expired is only claimed alone, by an idle process, and its
 * last holder's transaction is ended, since a paused process would keep its row locks.
 */
export async function claim(
  database: Database,
  name: string,
  options: ClaimOptions,
): Promise<Claimed[]> {
  const claimed = await withSession(database, (session) =>
    session.json<Claimed[] | null>(sql`
      WITH due AS (
        SELECT position, processing, holder, octet_length(payload) AS bytes FROM acklast.pending
        WHERE inbox = ${inboxId(name)} AND NOT waiting AND run_at <= now()
        ORDER BY run_at, position LIMIT ${options.limit} FOR UPDATE SKIP LOCKED
      ), chosen AS (
        SELECT position, processing, NULL AS ousted
        FROM (SELECT *, sum(bytes) OVER (ORDER BY position) AS total FROM due) sized
        WHERE total <= ${MAX_CLAIM_BYTES} AND NOT EXISTS (SELECT FROM due WHERE processing)
        UNION ALL
        (SELECT position, processing, holder FROM due WHERE processing AND ${options.idle}::bool LIMIT 1)
      ), claimed AS (
        UPDATE acklast.pending p SET processing = true, claims = claims + 1,
               holder = ${`acklast lease ${randomUUID()}`},
               crashes = crashes + p.processing::int, run_at = now() + ${interval(options.leaseMs)}
        FROM chosen WHERE p.position = chosen.position
        RETURNING p.position, p.position || ':' || claims AS token, event_id AS id, tries, crashes,
          order_key AS "orderKey", chosen.processing AS "takenOver", ${STORED_DELIVERY},
          (SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
           WHERE ousted IS NOT NULL AND application_name = ousted AND usename = current_user) AS ended,
          (SELECT content FROM acklast.markers m WHERE (m.event_id, m.inbox) = (p.event_id, p.inbox))
      )
      SELECT json_agg(claimed ORDER BY position)::text AS json, ${EXPENDABLE} FROM claimed`),
  );
  return claimed ?? [];
}

export async function renewLeases(
  database: Database,
  tokens: readonly string[],
  leaseMs: number,
): Promise<void> {
  await run(
    database,
    sql`UPDATE acklast.pending p SET run_at = now() + ${interval(leaseMs)}
        FROM unnest(${leaseColumns(tokens)}) AS held (position, claims)
        WHERE (p.position, p.claims) = (held.position, held.claims) AND processing`,
  );
}

/** Takes back the crash that a takeover counted, when the first holder was only cut off. */
export async function pardon(database: Database, tokens: readonly string[]): Promise<void> {
  await run(
    database,
    sql`UPDATE acklast.pending p SET crashes = crashes - 1
        FROM unnest(${leaseColumns(tokens)}) AS held (position, claims)
        WHERE p.position = held.position AND p.claims > held.claims AND crashes > 0`,
  );
}

/** Whether nothing is left to handle or to publish. */
export async function isDrained(database: Database, name: string): Promise<boolean> {
  const [row] = await rows<{ busy: boolean }>(
    database,
    sql`SELECT EXISTS (SELECT FROM acklast.pending WHERE inbox = i.id AND NOT waiting)
            OR EXISTS (SELECT FROM acklast.outbox WHERE inbox = i.id)
            OR EXISTS (SELECT FROM acklast.rejections WHERE inbox = i.id AND retry IS NOT NULL) AS busy
        FROM acklast.inboxes i WHERE name = ${name}`,
  );
  return !row?.busy;
}
