// The library: what `import … from 'acklast'` gives.
export {
  type Adapter,
  type BrokerSettings,
  connectOnDemand,
  type Delivery,
  describeError,
  MAX_MESSAGE_BYTES,
  Mailbox,
  type Observation,
  type Observer,
  type OutgoingMessage,
  type ParkReason,
  PartlyConfirmedError,
  type Publisher,
  type PublisherConnection,
  parseServerUrl,
  type RetryPolicy,
  type Roster,
  type ServerUrl,
  SettingsError,
  type Settled,
  type Source,
  type SourceContext,
  type SourceSettings,
  StoreError,
  type Subscription,
  type TlsSettings,
  type TraceContext,
  Wakeup,
} from '@acklast/core';
export { HandlerMisuseError } from './handler/failure.js';
export { createInbox } from './library/create-inbox.js';
export { InvalidMessageError } from './library/receive.js';
export type {
  BatchTransaction,
  InboxOptions,
  InboxRunOptions,
  MessageTransaction,
  ReceiveResult,
  UserInbox,
} from './library/types.js';
