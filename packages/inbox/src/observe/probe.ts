import { safeMessage } from './redact.js';

/** A question put to a server again and again, one at a time, and what came of it last. */
export class Probe<T> {
  /** Undefined before the first answer, and after a failure. */
  value: T | undefined;
  readonly #ask: () => Promise<T>;
  #asking: Promise<void> | undefined;
  #failure: string | undefined;
  #heardAt = performance.now();

  constructor(ask: () => Promise<T>) {
    this.#ask = ask;
  }

  /** Never rejects, and may take as long as the server's silence. */
  refresh(): Promise<void> {
    this.#asking ??= this.#askOnce().finally(() => {
      this.#asking = undefined;
    });
    return this.#asking;
  }

  /** Notes other proof that the server works. */
  heard(): void {
    this.#heardAt = performance.now();
  }

  /** What is wrong, if the server has not been heard from for `patienceMs`. */
  trouble(patienceMs: number): string | undefined {
    const silentMs = performance.now() - this.#heardAt;
    if (silentMs < patienceMs) return undefined;
    return this.#failure ?? `no answer for ${Math.round(silentMs / 1000)} s`;
  }

  async #askOnce(): Promise<void> {
    try {
      this.value = await this.#ask();
      this.#failure = undefined;
      this.heard();
    } catch (error) {
      this.value = undefined;
      this.#failure = safeMessage(error);
    }
  }
}
