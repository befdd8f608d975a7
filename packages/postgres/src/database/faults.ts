import {
  BatchError,
  describeError,
  SettingsError,
  StaleReadError,
  StoreError,
} from '@acklast/core';

/** The error and its causes, outermost first. slonik and ORMs wrap the driver's errors. */
function chain(error: unknown): (Error & { code?: unknown })[] {
  const errors: Error[] = [];
  for (let at = error; at instanceof Error && !errors.includes(at); at = at.cause) errors.push(at);
  return errors;
}

export function sqlState(error: unknown): string | undefined {
  const fromServer = chain(error).find((each) => 'severity' in each);
  return typeof fromServer?.code === 'string' ? fromServer.code : undefined;
}

function rootMessage(error: unknown): string {
  return describeError(chain(error).at(-1) ?? error);
}

/** Connection, resources, shutdown, I/O, read-only, session timeouts, configuration, internal. */
const OUTAGE = /^(08|53|57P|58|25006|25P03|25P04|F0|XX)/;
/** Deadlock or serialisation failure. slonik resends such a statement, which then gives 25P02. */
const CONTENTION = /^(40|25P02)/;

/** For an error that says nothing of the statement that met it, the passing fault that it is. */
export function passingFault(error: unknown): Error | undefined {
  const state = sqlState(error) ?? '';
  if (CONTENTION.test(state)) return new BatchError(error, { costsTry: false });
  return OUTAGE.test(state) ? storeError(error) : undefined;
}

export function storeError(error: unknown): StoreError {
  return error instanceof StoreError ? error : new StoreError(rootMessage(error), { cause: error });
}

/** What the failure of one of the store's own statements means. Never a verdict. */
export function statementFault(error: unknown): Error {
  const state = sqlState(error);
  if (state === '23505') return new StaleReadError(rootMessage(error), { cause: error });
  if (state === '57014') return new BatchError(error, { costsTry: false });
  return passingFault(error) ?? storeError(error);
}

/** A COMMIT that the server turns down has broken a deferred constraint. */
export function commitFault(error: unknown): Error {
  const answered = sqlState(error) !== undefined;
  if (!answered) return storeError(error);
  return passingFault(error) ?? new BatchError(error, { costsTry: true });
}

const ADVICE: readonly (readonly [RegExp, string])[] = [
  [/^28|password must be/, 'check the user, password and TLS settings of the database'],
  [/^3D000/, 'create that database, or correct its name in the URL'],
  [/^42501/, 'run `acklast migrate` as a role that may, and grant this role the acklast schema'],
  [/CERT|ERR_(SSL|TLS|OSSL)|UNABLE_TO_VERIFY|support SSL/, "check the database's TLS settings"],
];

/** At start-up, an error that waiting will not mend becomes a SettingsError. */
export function startFault(error: unknown): unknown {
  const clue = `${chain(error).at(-1)?.code ?? ''} ${rootMessage(error)}`;
  const advice = ADVICE.find(([pattern]) => pattern.test(clue))?.[1];
  return advice ? new SettingsError(`PostgreSQL: ${rootMessage(error)}; ${advice}`) : error;
}
