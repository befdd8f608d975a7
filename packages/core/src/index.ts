export type * from './inbox/broker.js';
export { describeError, SettingsError } from './inbox/errors.js';
export { Mailbox, Wakeup } from './inbox/mailbox.js';
export { connectOnDemand, type PublisherConnection } from './inbox/publisher.js';
export { parseServerUrl, type ServerUrl } from './inbox/server-url.js';
