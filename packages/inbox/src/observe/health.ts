import type { Observation, Source } from '@acklast/core';
import { safeMessage } from './redact.js';
import { PATIENCE_MS, SourceHealth } from './source-health.js';

/** Knows whether a process could do its inbox's work now, and if not, why. */
export class Health {
  sources: SourceHealth[] = [];
  /** When it last settled a message. */
  committedAt: number | undefined;
  readonly #slowMs: number;
  #stop: AbortSignal | undefined;
  /** Undefined until the schema is ready. */
  #heardAt: number | undefined;
  #databaseFault: string | undefined;

  /** `slowMs` is how long its handler may rightly take. */
  constructor(slowMs = 0) {
    this.#slowMs = slowMs;
  }

  /** Begins a run, which `stop` ends. */
  start(stop: AbortSignal): this {
    this.#stop = stop;
    this.#heardAt = undefined;
    this.#databaseFault = undefined;
    return this;
  }

  /** The schema is ready, and these are about to be consumed. */
  open(sources: readonly Source[]): SourceHealth[] {
    this.heard();
    this.sources = sources.map((source) => new SourceHealth(source, this.#slowMs));
    return this.sources;
  }

  /** Notes proof that the database works. */
  heard(): void {
    this.#heardAt = performance.now();
    this.#databaseFault = undefined;
  }

  observe(observation: Observation): void {
    if (observation.type === 'settled' && this.#heardAt !== undefined) this.heard();
    if (observation.type === 'settled' && observation.batch.count > 0)
      this.committedAt = performance.now();
    if (observation.type === 'fault' && observation.part === 'database') {
      this.#databaseFault = safeMessage(observation.error);
    }
  }

  /** Undefined when it is ready. */
  problem(): string | undefined {
    if (!this.#stop) return 'not running';
    if (this.#stop.aborted) return 'stopping';
    const fault = this.#databaseFault;
    if (this.#heardAt === undefined) return fault ? `database: ${fault}` : 'starting';
    const silentMs = performance.now() - this.#heardAt;
    if (silentMs >= PATIENCE_MS)
      return `database: ${fault ?? `no answer for ${Math.round(silentMs / 1000)} s`}`;
    return this.sources.map((source) => source.problem()).find(Boolean);
  }
}
