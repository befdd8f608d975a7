// What the ledger, the worker and the apps build on. It is not for users, and changes freely.

export {
  connectDatabase,
  type Database,
  DEFAULT_SCHEMA_NAME,
  ensureDestination,
  getDestination,
  type InboxStatus,
  inboxStatus,
  migrate,
  type OwnDatabase,
} from '@acklast/postgres';
export { refuseInHandler } from './handler/lifetime.js';
export { toJson } from './library/json.js';
export { untilDone } from './library/once.js';
export { PoolShare } from './library/pool-share.js';
export { payloadOf } from './library/receive.js';
export { type Service, serviceOf } from './library/service.js';
export { checkPool } from './library/settings.js';
export type { Runnable } from './library/types.js';
export { userObserver } from './observe/console.js';
export { Health } from './observe/health.js';
export { Probe } from './observe/probe.js';
export { safeMessage } from './observe/redact.js';
export { describeBlocked } from './observe/source-health.js';
export {
  endSettleSpan,
  failSpan,
  startSettleSpan,
  tracedPublisher,
  tracer,
} from './observe/spans.js';
export { watchSource } from './observe/watch-source.js';
export type { InboxProgram, ProgramOptions } from './program.js';
export { type RetryOptions, type RetryResult, type RetryResults, retryOrRequest } from './retry.js';
export { FOR_A_COMMAND, type RunControls, runInbox, type Task, whenReachable } from './run.js';
