import { describeError, SettingsError } from '@acklast/core';
import { type Command, sendEach } from './pg-query.js';
import type { Connection, Database } from './port.js';

/** The part of slonik that we use, declared here so that our types compile without slonik. */
export interface SlonikConnection {
  query(token: never): Promise<unknown>;
  maybeOne(token: never): Promise<unknown>;
}

export interface SlonikPool extends SlonikConnection {
  readonly configuration: {
    readonly maximumPoolSize?: number | undefined;
    readonly connectionUri?: string;
  };
  connect<T>(routine: (connection: SlonikConnection) => Promise<T>): Promise<T>;
}

/** True for a slonik pool, connection or transaction. */
export function isSlonik(given: object): given is SlonikConnection {
  return 'maybeOne' in given;
}

export function ofSlonik(pool: SlonikPool): Database {
  return {
    poolSize: pool.configuration.maximumPoolSize,
    // slonik waits for a failed connection to close, which a silent one never does, and may then
    // throw another error in place of the first. So a failure is passed on at once.
    withConnection: (work) =>
      new Promise((resolve, reject) => {
        const routine = (native: SlonikConnection): ReturnType<typeof work> => {
          const result = slonikConnection(native).then((lent) => work({ ...lent, kin: pool }));
          result.catch(reject);
          return result;
        };
        pool.connect(routine).then(resolve, reject);
      }),
  };
}

let blank: object | undefined;

/** A bundler lets a package be missing only if its import is inside a `try`. */
async function blankToken(): Promise<object> {
  try {
    blank ??= (await import('slonik')).sql.unsafe`SELECT`;
    return blank;
  } catch (cause) {
    throw new SettingsError(
      `pool is slonik's, but slonik cannot be loaded: ${describeError(cause)}`,
    );
  }
}

/** Our text is already parameterised, so it is put straight into a copy of slonik's query token. */
export async function slonikConnection(native: SlonikConnection): Promise<Connection> {
  const token = await blankToken();
  const send = ({ text, values = [] }: Command): Promise<never> =>
    native.query(Object.freeze({ ...token, sql: text, values }) as never) as Promise<never>;
  const query: Connection['query'] = async (text, values = [], { before = [] } = {}) => {
    await sendEach(before, send);
    return send({ text, values });
  };
  return { native, query, hearsAllNotices: true };
}
