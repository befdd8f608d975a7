import type { BrokerName } from './brokers/index.js';

/** The command line. A list that is given takes the place of the suite's own. */
export interface Options {
  readonly broker?: BrokerName[];
  readonly workload?: string[];
  readonly contender?: string[];
  readonly rounds?: number;
  readonly seconds: number;
  readonly warmUp: number;
  readonly jvmWarmUp: number;
  readonly size?: number;
  readonly ledgerSize: number;
  readonly orders?: string;
  readonly profile?: string;
}

export const DEFAULT_ROUNDS = 3;

export function progress(message: string): void {
  process.stderr.write(`${message}\n`);
}
