// Takes, renews and gives up leases on the messages that wait in `pending`.
import { randomUUID } from 'node:crypto';
import type { Lease, Leased, StoredMessages } from '@acklast/core';
import { systemClock } from '../clock.js';
import type { Database } from '../database/port.js';
import { EXPENDABLE, run, withSession } from '../database/session.js';
import { integers, interval, type Statement, sql, texts } from '../database/sql.js';
import { deliveryWith } from './envelope.js';
import { UNLEASED } from './pending.js';

/** A larger lease would keep the lanes waiting, and burden the garbage collector. */
const MAX_LEASED = 2500;
const MAX_LEASED_BYTES = 8 * 1024 * 1024;

/** After this long a pass starts again from the oldest message, to find any that it has missed. */
const PASS_MS = 250;

type Columns = [
  positions: number[] | null,
  ids: string[],
  tries: number[],
  keys: (string | null)[],
  envelopes: string[],
  sizes: (number | null)[],
];

/** Reads those of the messages that `holder` still has, in order. */
async function read(database: Database, wanted: number[], holder: string): Promise<Leased[]> {
  // Whole columns, and the payloads in one piece, cost both ends far less than a JSON value for each row.
  const { rows } = await withSession(database, (session) =>
    session.run<{ columns: string; payloads: string | null }>(sql`
      SELECT json_build_array(array_agg(position), array_agg(event_id), array_agg(tries), array_agg(order_key),
               array_agg(envelope), array_agg(octet_length(payload)))::text AS columns,
             encode(string_agg(payload, ''), 'hex') AS payloads
      FROM acklast.pending WHERE position = ANY (${integers(wanted)}) AND holder = ${holder}`),
  );
  const [positions, ids, tries, keys, envelopes, sizes]: Columns = JSON.parse(
    rows[0]?.columns as string,
  );
  const payloads = Buffer.from(rows[0]?.payloads ?? '', 'hex');
  let end = 0;
  return (positions ?? [])
    .map((position, row) => {
      const start = end;
      end += sizes[row] ?? 0;
      const payload = sizes[row] === null ? null : payloads.subarray(start, end);
      return {
        id: ids[row] as string,
        orderKey: keys[row] ?? undefined,
        delivery: deliveryWith(envelopes[row] as string, payload),
        lease: { position, holder, tries: tries[row] as number },
      };
    })
    .sort((a, b) => a.lease.position - b.lease.position);
}

export function storedMessages(database: Database, name: string, leaseMs: number): StoredMessages {
  const leaseEnd = sql`now() + ${interval(leaseMs)}`;

  /** What `acklast.lease` has left of its pass through the backlog. */
  let pass: string[] | null = null;
  let passEnds = 0;
  /** A key's next message is let through behind a pass, so with keys each lease starts a new one. */
  let hasKeys = false;

  async function take(
    holder: string,
    room: number,
    own: readonly string[],
  ): Promise<number[] | null> {
    const rest = !hasKeys && systemClock.now() < passEnds ? pass : null;
    if (!rest) passEnds = systemClock.now() + PASS_MS;
    pass = null;
    const taken = await withSession(database, (session) =>
      session.json<{ places: number[] | null; pass: string[] | null } | null>(sql`
        SELECT ${EXPENDABLE}, to_json(acklast.lease(id, ${holder}, ${leaseEnd}, ${texts(own)},
          ${Math.min(room, MAX_LEASED)}::int4, ${MAX_LEASED_BYTES}::int4, ${rest && `{${rest}}`}::text::timestamptz[]))::text AS json
        FROM acklast.inboxes WHERE name = ${name} AND paused_at IS NULL`),
    );
    pass = taken?.pass ?? null;
    return taken?.places ?? (rest ? take(holder, room, own) : null);
  }

  /**
   * The messages are read once the lease has committed. A process that froze while a large reply
   * was on its way would otherwise keep their rows locked, and no timeout would end that.
   */
  async function lease(room: number, own: readonly string[]): Promise<Leased[]> {
    const holder = `acklast lease ${randomUUID()}`;
    const positions = await take(holder, room, own);
    if (!positions) return [];
    const giveBack = (): Promise<void> =>
      release(positions.map((position) => ({ position, holder, tries: 0 })));
    const leased = await read(database, positions, holder).catch(async (error: unknown) => {
      // If this fails too, the leases run out by themselves.
      await giveBack().catch(() => undefined);
      throw error;
    });
    hasKeys ||= leased.some(({ orderKey }) => orderKey !== undefined);
    if (leased.length === positions.length) return leased;
    // An operator may just have parked one of them, and then the rest of its key must wait.
    await giveBack();
    return lease(room, own);
  }

  /** Skips locked rows, which are being settled already. */
  async function update(leases: readonly Lease[], change: Statement): Promise<void> {
    const positions = integers(leases.map(({ position }) => position));
    const holders = texts(leases.map(({ holder }) => holder));
    await run(
      database,
      sql`UPDATE acklast.pending SET ${change} WHERE position = ANY (ARRAY(
            SELECT position FROM unnest(${positions}, ${holders}) AS held (position, own)
            JOIN acklast.pending p USING (position) WHERE holder = own FOR UPDATE OF p SKIP LOCKED))`,
    );
  }

  async function release(leases: readonly Lease[]): Promise<void> {
    await update(leases, UNLEASED);
    // The pass has gone past these messages, and they are the next to run.
    passEnds = -Infinity;
  }

  return {
    leaseMs,
    lease,
    renew: (leases) => update(leases, sql`lease_ends = ${leaseEnd}`),
    release,
  };
}
