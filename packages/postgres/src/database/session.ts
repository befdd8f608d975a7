import { BatchError, StoreError } from '@acklast/core';
import { within } from '../clock.js';
import { type Defaults, defaultsOf, forgetDefaults, roomFor } from './defaults.js';
import { CUT_SHORT, commitFault, LOCK_TIMEOUT, sqlState, statementFault } from './faults.js';
import { type Ending, lend } from './lend.js';
import { type Command, isOfCommand, type Sending } from './pg-query.js';
import type { Connection, Database, QueryResult } from './port.js';
import { nameOf } from './prepared.js';
import { inSavepoint } from './savepoint.js';
import { DEFAULT_SCHEMA_NAME, inSchema } from './schema.js';
import { type Statement, sql, verbatim } from './sql.js';

export const DEFAULT_TIMEOUT_MS = 10_000;
/** For work that grows with the data: an import, an audit, a migration. */
export const LONG_TIMEOUT_MS = 6 * 60 * 60 * 1000;
/** How long after the server's own timeout a connection counts as silent. */
const SILENCE_MS = 2000;
/** The server ends an idle transaction only well after a handler's own timeout should have. */
const HANDLERS_GRACE_MS = 10_000;

const BEGIN = 'BEGIN ISOLATION LEVEL READ COMMITTED';
const BEGIN_SNAPSHOT = 'BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY';
// A cached plan may have been made while a table was small, so the planner must never choose a
// scan.
const FOR_KEPT_PLANS = [
  'plan_cache_mode = force_generic_plan',
  'enable_seqscan = off',
  'jit = off',
].map((setting) => `SET LOCAL ${setting}`);

/**
 * A connection on which every statement has a deadline, and every error is classified. Statements
 * run at READ COMMITTED and get their full time, whatever the connection's defaults are. The
 * defaults themselves are left unchanged.
 */
export class Session {
  readonly connection: Connection;
  readonly schemaName: string;
  readonly #timeoutMs: number;
  #defaults: Defaults | undefined;
  readonly #deferred: Command[] = [];
  /** Which of the transaction's statements are prepared: all, those that ask for it, or none. */
  #prepares: 'all' | 'some' | undefined;
  #inTransaction: boolean;

  constructor(connection: Connection, timeoutMs: number, schemaName = DEFAULT_SCHEMA_NAME) {
    this.schemaName = schemaName;
    this.connection = connection;
    this.#timeoutMs = timeoutMs;
    this.#inTransaction = connection.isJoined === true;
  }

  /** Work that may take hours reads them afresh, since a pool's owner can SET them at any time. */
  async defaults(): Promise<Defaults> {
    this.#defaults ??= await this.answer(
      defaultsOf(this.connection, this.#timeoutMs >= LONG_TIMEOUT_MS),
    ).catch((error: unknown): never => {
      throw statementFault(error);
    });
    return this.#defaults;
  }

  /**
   * Runs a statement. Outside a transaction that takes one round trip, unless the connection's
   * defaults make it need a transaction of its own.
   */
  async run<Row>(statement: Statement, { prepare = false } = {}): Promise<QueryResult<Row>> {
    if (this.#inTransaction) return this.#send(statement, { prepare });
    const isDurable = statement.includes(DURABLE);
    const { limits, isReadCommitted } = await this.defaults();
    const ms = this.#timeoutMs;
    const isShort = (limit?: number): boolean => (limit || Infinity) < ms;
    const mayBeCut = isShort(limits.statement_timeout) || isShort(limits.lock_timeout);
    const needsTransaction =
      !isReadCommitted ||
      isShort(limits.transaction_timeout) ||
      (mayBeCut && ms > DEFAULT_TIMEOUT_MS) ||
      (isDurable && this.connection.hearsAllNotices);
    if (!needsTransaction) {
      try {
        const result = await this.#send<Row>(statement);
        return isDurable ? confirmed(result) : result;
      } catch (error) {
        // A statement that a short timeout ended did nothing, so it is sent again with more time.
        if (!mayBeCut || !CUT_SHORT.test(sqlState(error) ?? '')) throw error;
      }
    }
    await this.begin({});
    const result = await this.#send<Row>(statement);
    if (isDurable) await this.commit();
    else await this.#end();
    return result;
  }

  /**
   * Runs a statement that cannot run in a transaction, such as VACUUM. The timeouts are lifted for
   * the session and then restored, except behind a pooler, where that would affect other clients.
   */
  async runAlone(statement: Statement): Promise<void> {
    const defaults = await this.defaults();
    const room = defaults.isDirect ? roomFor(defaults, this.#timeoutMs, 'SESSION') : [];
    for (const { lift } of room) await this.#send(verbatim(lift));
    // If this fails the connection is destroyed, so nothing needs restoring.
    await this.#send(statement);
    for (const { undo } of room) await this.#send(verbatim(undo));
  }

  /**
   * In a transaction, sends a statement with the next one, which fails if this one does. That may
   * be the COMMIT. `prepare` is as for `json`.
   */
  defer(statement: Statement, { prepare = false } = {}): void {
    const { text, values = [] } = this.#render(statement);
    this.#deferred.push({
      text,
      values: values.map((each) => (typeof each === 'number' ? String(each) : each)),
      name: this.#prepares && prepare ? nameOf(text, true) : undefined,
    });
  }

  /**
   * Hands the deferred commands to code that sends the next statement without this session. Pass
   * that statement's text to have it prepared.
   */
  sending(textToPrepare?: string): Sending {
    const name = this.#prepares && textToPrepare ? nameOf(textToPrepare, false) : undefined;
    return { before: this.#deferred.splice(0), name };
  }

  #render(statement: Statement): Command {
    const values: unknown[] = [];
    return { text: inSchema(statement.render(values), this.schemaName), values };
  }

  async #send<Row>(
    statement: Statement,
    { fault = statementFault, prepare = false, ms = this.#timeoutMs } = {},
  ): Promise<QueryResult<Row>> {
    const { text, values } = this.#render(statement);
    const name =
      this.#prepares === 'all' || (this.#prepares && prepare) ? nameOf(text, true) : undefined;
    const before = this.#deferred.splice(0);
    const options = { name, timeoutMs: ms + 2 * SILENCE_MS, before };
    try {
      return await this.answer(this.connection.query<Row>(text, values, options), undefined, ms);
    } catch (error) {
      forgetDefaults(this.connection);
      this.#prepares = undefined;
      throw isOfCommand(error) ? statementFault(error) : fault(error);
    }
  }

  async begin({ snapshot, prepare, isShared }: TransactionOptions): Promise<void> {
    const defaults = await this.defaults();
    const canPrepare = this.connection.canPrepare && defaults.isDirect;
    const room = isShared ? [] : roomFor(defaults, this.#timeoutMs, 'LOCAL');
    const idleMs = Math.ceil(this.#timeoutMs) + (isShared ? HANDLERS_GRACE_MS : 0);
    const commands = [
      snapshot ? BEGIN_SNAPSHOT : BEGIN,
      // Without this, a process that is frozen or cut off would keep its locks for ever.
      `SET LOCAL idle_in_transaction_session_timeout = ${idleMs}`,
      ...(canPrepare && prepare ? FOR_KEPT_PLANS : []),
      ...room.map(({ lift }) => lift),
    ];
    // An inbox runs many transactions, so it saves a round trip by deferring BEGIN.
    if (isShared || prepare) for (const command of commands) this.defer(verbatim(command));
    else if (this.connection.takesScripts) await this.#send(verbatim(commands.join('; ')));
    else for (const command of commands) await this.#send(verbatim(command));
    if (canPrepare) this.#prepares = prepare ? 'all' : 'some';
    this.#inTransaction = true;
  }

  /** False if the transaction had failed. COMMIT then succeeds, but with the tag ROLLBACK. */
  async commit(): Promise<boolean> {
    // Run deferred triggers and silence notices first, so that any notice is about the standby.
    if (this.connection.hearsAllNotices) await this.#sendEnding(BEFORE_COMMIT);
    return confirmed(await this.#end()).command === 'COMMIT';
  }

  async #end(): Promise<QueryResult<unknown>> {
    const result = await this.#sendEnding(sql`COMMIT`);
    this.#inTransaction = false;
    return result;
  }

  /** The deferred writes that go with the statement may use up a timeout before it begins. */
  #sendEnding(statement: Statement): Promise<QueryResult<unknown>> {
    const ms = this.#timeoutMs * (this.#deferred.length > 0 ? 2 : 1);
    return this.#send(statement, { fault: commitFault, ms });
  }

  /** Rejects with a StoreError if the server does not answer in time. */
  answer<T>(
    reply: Promise<T>,
    sentAt = performance.now(),
    timeoutMs = this.#timeoutMs,
  ): Promise<T> {
    const ms = timeoutMs + SILENCE_MS;
    const left = Math.max(1, Math.round(sentAt + ms - performance.now()));
    return within(left, reply, () => new StoreError(`PostgreSQL did not answer in ${ms} ms`));
  }

  /** Rows come as JSON text, so that no pool's type parsers can change what is read. */
  async rows<Row>(query: Statement): Promise<Row[]> {
    const rows = sql`WITH result AS (${query}) SELECT json_agg(result)::text AS json FROM result`;
    return (await this.json<Row[] | null>(rows)) ?? [];
  }

  /**
   * Parses the `json` column of the first row, or returns null. Set `prepare` only if a plan that
   * was made on empty tables would still be good.
   */
  async json<T>(query: Statement, options?: { readonly prepare: boolean }): Promise<T> {
    const { rows } = await this.run<{ json: string | null }>(query, options);
    return JSON.parse(rows[0]?.json ?? 'null');
  }
}

/** A commit whose wait for a synchronous standby is cancelled succeeds, with only a warning. */
function confirmed<Row>(result: QueryResult<Row>): QueryResult<Row> {
  const notice = result.notices?.at(-1);
  if (!notice) return result;
  throw new StoreError(
    `the primary has committed, but no standby confirmed it, so a failover may undo it: ${notice.message}`,
  );
}

function lendSession<T>(
  database: Database,
  timeoutMs: number,
  work: (session: Session) => Promise<Ending<T>>,
): Promise<T> {
  const { connectMs = 0, schemaName } = database;
  const ms = Math.max(Math.min(timeoutMs, DEFAULT_TIMEOUT_MS), connectMs) + SILENCE_MS;
  return lend(database, ms, (connection) => work(new Session(connection, timeoutMs, schemaName)));
}

/** Runs statements that each commit by themselves. */
export function withSession<T>(
  database: Database,
  work: (session: Session) => Promise<T>,
  timeoutMs = DEFAULT_TIMEOUT_MS,
): Promise<T> {
  return lendSession(database, timeoutMs, async (session) => ({ value: await work(session) }));
}

export function rows<Row>(database: Database, query: Statement): Promise<Row[]> {
  return withSession(database, (session) => session.rows<Row>(query));
}

export async function run(database: Database, statement: Statement): Promise<number> {
  return (await withSession(database, (session) => session.run(statement))).rowCount ?? 0;
}

export interface TransactionOptions {
  readonly timeoutMs?: number | undefined;
  /** Read-only, with every statement seeing the same commits. */
  readonly snapshot?: boolean;
  /**
   * Prepares every statement where that is possible, and sends BEGIN with the first. Each statement
   * must find its rows by key.
   */
  readonly prepare?: boolean;
  /** Whether a user's statements run in it too. The user's timeouts then stay in force. */
  readonly isShared?: boolean;
}

/** Runs `work` once, and resolves only if the server says that it committed. */
export function transaction<T>(
  database: Database,
  options: TransactionOptions,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  return lendSession<T>(database, options.timeoutMs ?? DEFAULT_TIMEOUT_MS, async (session) => {
    if (session.connection.isJoined) return { value: await inSavepoint(session, work) };
    await session.begin(options);
    try {
      const value = await work(session);
      if (await session.commit()) return { value };
      return { error: new BatchError('the transaction had failed', { costsTry: true }) };
    } catch (error) {
      // After a failover the connection may be to a standby, so it is not used again.
      if (
        error instanceof StoreError &&
        error.name === 'StoreError' &&
        sqlState(error) !== LOCK_TIMEOUT
      )
        throw error;
      // Drop the deferred commands. Even a COMMIT that failed may have left the transaction open.
      session.sending();
      await session.run(sql`ROLLBACK`);
      return { error };
    }
  });
}

/**
 * Reads in one snapshot, with the planner's settings in `off` turned off. JIT always is, since
 * compiling one of our plans takes longer than running it.
 */
export function inSnapshot<T>(
  database: Database,
  off: readonly string[],
  read: (session: Session) => Promise<T>,
): Promise<T> {
  return transaction(database, { snapshot: true }, (session) => {
    for (const setting of ['jit', ...off]) session.defer(verbatim(`SET LOCAL ${setting} = off`));
    return read(session);
  });
}

/**
 * A select-list item that makes this transaction's commit wait for the disk and for any synchronous
 * standby, whatever the settings are. It also lets us see the warning if that wait is cancelled.
 */
export const DURABLE = sql`(set_config('client_min_messages', 'warning', true) ||
  set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true))`;

const BEFORE_COMMIT = sql`DO $$ BEGIN SET CONSTRAINTS ALL IMMEDIATE; PERFORM ${DURABLE}; END $$`;

/** A select-list item for a write that a database crash may undo without harm. */
export const EXPENDABLE = sql`set_config('synchronous_commit', 'off', true)`;
