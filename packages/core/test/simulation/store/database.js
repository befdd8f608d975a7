// Tables and transactions at READ COMMITTED: a statement sees what has committed, and its own writes.
import { StoreError } from '@acklast/core';
import { Locks } from './locks.js';
import { Pause } from './pause.js';

const TABLES = ['markers', 'pending', 'timers', 'freed', 'parked', 'notes', 'inboxes'];

export class Database {
  /** Committed rows, which are replaced and never changed. */
  tables = Object.fromEntries(TABLES.map((name) => [name, new Map()]));
  pause = new Pause(this);
  sessions = new Set();
  downUntil = 0;
  #world;
  #sequence = 0;

  constructor(world) {
    this.#world = world;
    this.locks = new Locks(world);
  }

  get isDown() {
    return this.downUntil > this.#world.time.now;
  }

  nextValue() {
    return ++this.#sequence;
  }

  /** Runs `work` for the process that has this clock, and commits. */
  async transaction(clock, work) {
    const session = new Session(this.#world, clock);
    try {
      const result = await work(session);
      await session.commit();
      return result;
    } finally {
      session.end();
    }
  }

  /** One statement that commits by itself, so a frozen process cannot keep its locks. */
  run(clock, body) {
    const session = new Session(this.#world, clock);
    return session.statement(async () => {
      try {
        const result = await body(session);
        session.commitOnServer();
        return result;
      } finally {
        session.end();
      }
    });
  }

  terminate(isChosen) {
    for (const session of this.sessions) if (isChosen(session)) session.end();
  }
}

/** A connection, for the length of one transaction. */
export class Session {
  /** What handlers have done: each message that was applied, or whose refusal was announced. */
  effects = [];
  /** By key, when it first called a handler. */
  calledAt = new Map();
  /** What its enqueues, cancels and operator's actions have answered. */
  answers = [];
  /** The names of its locks, in the order taken. */
  locks = [];
  /** The keys, and the inbox, whose advisory locks it holds in shared mode. */
  shared = new Set();
  wait;
  /** The holders of the leases in its batch. */
  leases = [];
  /** By table and then by key. A deleted row is undefined. */
  writes = new Map();
  #world;
  #database;
  #lockTimeoutMs;

  constructor(world, clock) {
    this.clock = clock;
    this.beganAt = world.time.now;
    this.#world = world;
    this.#database = world.database;
    if (!clock.isDead && !this.#database.isDown) this.#database.sessions.add(this);
  }

  /** Runs `body` on the server, where it may wait for locks. Then the reply travels back. */
  async statement(body) {
    try {
      if (this.#isOpen && this.#world.faults.strikes('cut connection')) this.end();
      this.#checkOpen();
      return await body?.();
    } finally {
      await this.clock.sleep(this.#world.latency());
    }
  }

  /** A statement with this `lock_timeout`. */
  withLockTimeout(ms, body) {
    this.#lockTimeoutMs = ms;
    return this.statement(body).finally(() => {
      this.#lockTimeoutMs = undefined;
    });
  }

  get(table, key) {
    const own = this.writes.get(table);
    return (own?.has(key) ? own : this.#database.tables[table]).get(key);
  }

  rows(table) {
    const committed = this.#database.tables[table];
    const own = this.writes.get(table);
    if (!own) return [...committed.values()];
    return [...new Map([...committed, ...own]).values()].filter(Boolean);
  }

  /** The row's lock must be held, unless nobody else can know its key. */
  put(table, key, row) {
    if (!this.writes.has(table)) this.writes.set(table, new Map());
    this.writes.get(table).set(key, row);
  }

  /** As DELETE, which waits for a row that it wants, and then looks at it again. Returns the row. */
  async remove(table, key, isWanted = () => true) {
    if (!(await this.lockIf(table, key, (row) => row && isWanted(row)))) return undefined;
    const row = this.get(table, key);
    this.put(table, key, undefined);
    return row;
  }

  /** Keeps the lock only if the row, which may be missing, still passes `test` after the wait. */
  async lockIf(table, key, test) {
    const kept = this.locks.length;
    if (!test(this.get(table, key))) return false;
    await this.lock(table, key);
    if (test(this.get(table, key))) return true;
    this.#database.locks.release(this, kept);
    return false;
  }

  lock(table, key) {
    this.#checkOpen();
    const timeoutMs = this.#lockTimeoutMs ?? this.#world.settings.statementTimeoutMs;
    return this.#database.locks.take(this, `${table} ${key}`, timeoutMs);
  }

  /** Waits for whoever has the key's lock alone, and then holds it in shared mode. */
  async share(key) {
    const kept = this.locks.length;
    await this.lock('key', key);
    this.shared.add(key);
    this.#database.locks.release(this, kept);
  }

  tryLockUnshared(key) {
    const isShared = [...this.#database.sessions].some(({ shared }) => shared.has(key));
    return !isShared && this.tryLock('key', key);
  }

  tryLock(table, key) {
    this.#checkOpen();
    return this.#database.locks.tryTake(this, `${table} ${key}`);
  }

  /** Returns the ROLLBACK TO, which undoes a handler's work and frees the locks that it took. */
  savepoint() {
    const [effects, answers, locks] = [this.effects.length, this.answers.length, this.locks.length];
    const writes = new Map([...this.writes].map(([table, rows]) => [table, new Map(rows)]));
    return () =>
      this.statement(() => {
        this.effects.length = effects;
        this.answers.length = answers;
        this.writes = writes;
        this.#database.locks.release(this, locks);
      });
  }

  async commit() {
    // A COMMIT that has been sent arrives even if its process freezes.
    await this.#world.time.sleep(this.#world.latency());
    await this.statement(() => this.commitOnServer());
  }

  commitOnServer() {
    const { faults, random, checks } = this.#world;
    this.#checkOpen();
    const isReplyLost = faults.strikes('lost reply to COMMIT');
    if (!isReplyLost || random.chance(0.5)) {
      for (const [name, rows] of this.writes) {
        const table = this.#database.tables[name];
        for (const [key, row] of rows) row ? table.set(key, row) : table.delete(key);
      }
      checks.committed(this);
    }
    this.end();
    if (isReplyLost) throw new StoreError('COMMIT had no reply');
  }

  /** Closes the connection, which rolls back whatever has not committed. */
  end() {
    if (!this.#database.sessions.delete(this)) return;
    this.wait?.end(new StoreError('the connection was lost'));
    this.#database.locks.release(this);
  }

  get #isOpen() {
    return this.#database.sessions.has(this);
  }

  #checkOpen() {
    if (!this.#isOpen) throw new StoreError('the connection was lost');
  }
}
