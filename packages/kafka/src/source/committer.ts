import type { Group } from '../client/group.js';
import { isFatal, retryMs } from '../errors.js';
import type { Trouble } from './trouble.js';
import type { Tenure } from './window.js';

/** Commits settled offsets, one request at a time. An offset that fails is sent again next time. */
export class Committer {
  readonly #group: Group;
  readonly #tenures: ReadonlyMap<number, Tenure>;
  readonly #trouble: Trouble;
  #last: Promise<unknown> = Promise.resolve();
  #queued: Promise<void> | undefined;
  #notBefore = 0;

  constructor(group: Group, tenures: ReadonlyMap<number, Tenure>, trouble: Trouble) {
    this.#group = group;
    this.#tenures = tenures;
    this.#trouble = trouble;
  }

  /** Tries to commit, unless a try has just failed. Rejects only on a fatal error. */
  request(): Promise<void> {
    this.#queued ??= this.#inTurn(async () => {
      this.#queued = undefined;
      if (performance.now() < this.#notBefore) return;
      try {
        await this.#commit();
        this.#trouble.clear();
      } catch (error) {
        if (isFatal(error)) throw error;
        this.#trouble.note(error);
        this.#notBefore = performance.now() + retryMs(this.#trouble.failures);
      }
    });
    return this.#queued;
  }

  /** Tries to commit at once, and rejects if that fails. */
  flush(): Promise<void> {
    return this.#inTurn(() => this.#commit());
  }

  #inTurn(step: () => Promise<void>): Promise<void> {
    const done = this.#last.then(step);
    this.#last = done.catch(() => undefined);
    return done;
  }

  async #commit(): Promise<void> {
    const due = [...this.#tenures.values()].filter(
      ({ settled, committed }) =>
        settled.offset !== committed?.offset || settled.epoch !== committed.epoch,
    );
    if (due.length === 0) return;
    const marks = new Map(due.map(({ partition, settled }) => [partition, settled]));
    // If the group refuses the commit, the next heartbeat starts a rejoin. The partitions that this
    // member keeps are committed after that.
    if ((await this.#group.commit(marks)) !== 'member') return;
    for (const tenure of due) tenure.committed = marks.get(tenure.partition);
  }
}
