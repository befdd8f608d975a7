// A user's handler, called as packages/inbox/src/library/handlers.ts calls one.
import { APPLIED, BatchError, Handling } from '@acklast/core';
import { Jobs } from './store/jobs.js';
import { LockTimeout } from './store/locks.js';

export const GIVE_WAY_MS = 5;
export const TRANSACTION_MS = 100;

export class Handler {
  #world;
  #worker;
  #attempt;
  #session;
  /** The transaction's new messages, by ID. */
  #batch;

  constructor(world, worker, attempt) {
    this.#world = world;
    this.#worker = worker;
    this.#attempt = attempt;
  }

  handle(messages, tx, batch) {
    this.#batch = batch;
    const { time, settings } = this.#world;
    const handling = new Handling(tx, this.#attempt, { ...settings, observe() {} });
    this.#session = tx.session;
    if (settings.batched) return handling.allAtOnce(messages, (batch) => this.#runBatch(batch));
    const deadline = time.now + TRANSACTION_MS;
    const run = (message) => this.runOne(message, messages.length > 1);
    return handling.oneByOne(messages, run, () => time.now > deadline);
  }

  async runOne({ value: sent }, givesWay) {
    const undo = this.#session.savepoint();
    const hasRows = await this.#write([sent], givesWay ? GIVE_WAY_MS : undefined);
    const instead = hasRows ? await this.#misbehave(sent) : undefined;
    if (hasRows && !instead) return APPLIED;
    await undo();
    return instead ?? (givesWay ? undefined : failure(sent, 'a lock wait timed out'));
  }

  async #runBatch(messages) {
    const undo = this.#session.savepoint();
    const values = messages.map(({ value }) => value);
    const choices = new Map();
    let thrown = !(await this.#write(values)) && failure(values[0], 'a lock wait timed out');
    for (const message of messages) {
      if (thrown) break;
      const instead = await this.#misbehave(message.value);
      if (instead?.kind === 'failed' && instead.choice === undefined) thrown = instead;
      else if (instead) choices.set(message, instead);
    }
    if (!thrown && choices.size === 0) return APPLIED;
    await undo();
    if (thrown) throw new BatchError(thrown.error, { costsTry: true });
    return choices;
  }

  /** Updates the messages' rows, in order, and makes their requests. False if it must give way, or a wait timed out. */
  async #write(values, lockTimeoutMs) {
    const session = this.#session;
    const { time, settings } = this.#world;
    for (const { key } of values)
      if (!session.calledAt.has(key)) session.calledAt.set(key, time.now);
    const rows = values.flatMap((sent) => sent.rows).sort((a, b) => a - b);
    const lock = async (some) => {
      for (const row of some) await session.lock('row', row);
    };
    try {
      // Two statements, so that another transaction can get in between.
      await session.withLockTimeout(lockTimeoutMs, () => lock(rows.slice(0, 1)));
      await session.withLockTimeout(lockTimeoutMs, () => lock(rows.slice(1)));
      for (const { request } of values.filter((sent) => sent.request)) {
        // The records of a message in this transaction are not up to date.
        if (!this.#batch.get(request.id))
          await new Jobs(this.#world, session).ask(request, lockTimeoutMs);
        else if (!settings.batched) return false;
      }
    } catch (error) {
      if (!(error instanceof LockTimeout)) throw error;
      this.#world.faults.count('lock wait that timed out');
      return false;
    }
    session.effects.push(...values);
    return true;
  }

  /** Returns the call's result, unless the message is applied after all. */
  async #misbehave(sent) {
    const { faults, random } = this.#world;
    const { mischief } = sent;
    const passes = mischief === 'fails at first' || mischief === 'postpones';
    if (!mischief || (passes && sent.times-- <= 0)) return undefined;
    if (mischief === 'lacks the type' && !(this.#worker.isOld && faults.isStormy)) return undefined;
    faults.count(`handler ${mischief}`);
    switch (mischief) {
      case 'is slow':
        return this.#worker.clock.sleep(random.pick([20, 20, 150, 1200]));
      case 'refuses':
        return { kind: 'refused', reason: 'no', notice: { key: sent.key, sent } };
      case 'postpones':
        return { kind: 'failed', error: 'not yet', choice: random.below(200) };
      case 'parks':
        sent.seen.choseToPark = true;
        return { kind: 'failed', error: 'look at this', choice: 'park' };
      case 'cuts its connection':
        this.#session.end();
        return this.#session.statement();
      case 'kills its process':
        this.#worker.exit();
        return new Promise(() => {});
      default:
        return failure(sent, 'it threw');
    }
  }
}

function failure(sent, error) {
  sent.seen.failures++;
  return { kind: 'failed', error };
}
