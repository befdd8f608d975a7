export {
  type Observation,
  type Publisher,
  SettingsError,
  type Source,
  StoreError,
} from '@acklast/core';
export { systemClock } from './clock.js';
export {
  connectDatabase,
  type DatabaseSettings,
  type OwnDatabase,
} from './database/connection/connect.js';
export { migrate, pendingMigrations } from './database/migrate.js';
export {
  type AnyPool,
  type Connection,
  type Database,
  databaseOf,
  type QueryResult,
} from './database/port.js';
export type { Destination } from './inbox/outbox.js';
export * from './inbox/parked.js';
export { STOCK } from './inbox/registry.js';
export type { RetryOptions, RetryResult, RetryResults } from './inbox/retry.js';
export { type RunControls, whenReachable } from './inbox/run.js';
export { createInbox } from './library/create-inbox.js';
export { HandlerMisuseError } from './library/failure.js';
export { InvalidMessageError } from './library/receive.js';
export type * from './library/types.js';
export * from './repair.js';
export * from './status.js';
export * from './stock/aliases.js';
export * from './stock/audit.js';
export * from './stock/destination.js';
export * from './stock/import.js';
export * from './stock/ledger.js';
export * from './stock/queries.js';
