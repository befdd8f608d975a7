export type * from './inbox/broker.js';
export { Backoff, type Clock, withHeartbeat, withSignal } from './inbox/clock.js';
export { type ConsumeOptions, consume } from './inbox/consume.js';
export * from './inbox/errors.js';
export * from './inbox/json.js';
export * from './inbox/lifecycle.js';
export { Mailbox, Wakeup } from './inbox/mailbox.js';
export * from './inbox/message.js';
export type { Observation, Observer } from './inbox/observer.js';
export { BROKER_OPTIONS, refuseUnknownOptions } from './inbox/options.js';
export { poll } from './inbox/poll.js';
export { connectOnDemand, type PublisherConnection } from './inbox/publisher.js';
export { type Outbox, type OutboxPage, relay } from './inbox/relay.js';
export { type RosterStore, Tenure } from './inbox/roster.js';
export { parseServerUrl, type ServerUrl } from './inbox/server-url.js';
export { settleIn } from './inbox/settle.js';
export { Settler } from './inbox/settler.js';
export type * from './inbox/store.js';
export { differingFields, ID_IS_TAKEN, type Marker } from './inbox/triage.js';
export { isJsonInString, JSON_IN_A_STRING } from './inbox/wrappers.js';
export { announce } from './stock/announce.js';
export * from './stock/books.js';
export { decideImport, type ImportMode, type RefusalPolicy } from './stock/decide.js';
export { decodeStockEvent, publishKey } from './stock/decode.js';
export {
  byRow,
  type Line,
  type LineInput,
  linesJson,
  rowKey,
  type StockEvent,
  toLine,
} from './stock/event.js';
export * from './stock/handler.js';
export { likenessOf } from './stock/look-alikes.js';
export {
  DEFAULT_LOCATION,
  jsonSchemas,
  MAX_LINES,
  MAX_UNITS,
  type Outcome,
  type RefusalReason,
} from './stock/schemas.js';
export {
  type Aliases,
  aliasProblem,
  fold,
  MEANINGS,
  type Meaning,
  NO_ALIASES,
} from './stock/spelling.js';
