import type { Lifetime } from './lifetime.js';

/** Ends the running call of a transaction when it times out, or when the inbox abandons it. */
export class Watch {
  readonly #abandon: AbortSignal | undefined;
  readonly #timer: NodeJS.Timeout;
  #latest: Lifetime | undefined;

  constructor(timeoutMs: number, abandon: AbortSignal | undefined) {
    this.#abandon = abandon;
    this.#timer = setTimeout(() => this.#latest?.timeOut(timeoutMs), timeoutMs);
    abandon?.addEventListener('abort', this.#giveUp);
  }

  readonly #giveUp = (): void => this.#latest?.abandon();

  get isAbandoned(): boolean {
    return this.#abandon?.aborted === true;
  }

  start(call: Lifetime): void {
    this.#latest = call;
    this.#timer.refresh();
  }

  close(): void {
    clearTimeout(this.#timer);
    this.#abandon?.removeEventListener('abort', this.#giveUp);
  }
}
