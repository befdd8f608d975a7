export { consumeCommand } from './command.js';
export { runProgram } from './program.js';
export {
  type Adapters,
  addBrokerOptions,
  type Broker,
  type BrokerFlags,
  resolveBroker,
} from './settings/broker.js';
export { addDatabaseOptions, type DatabaseFlags, resolveDatabase } from './settings/database.js';
export { describeDestination } from './settings/destination.js';
export { wholeNumber } from './settings/options.js';
