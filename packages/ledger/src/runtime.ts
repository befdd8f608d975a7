export { type Alias, listAliases, removeAlias, setAlias } from './aliases.js';
export { type AuditReport, audit } from './audit.js';
export {
  type EventMovement,
  hasLedger,
  type LedgerRecord,
  showEvent,
  statusOfAll,
} from './events.js';
export { type ImportReport, type ImportRow, importStock } from './import.js';
export { ledgerProgram, runLedger, stockInbox } from './ledger.js';
export {
  type HistoryRow,
  listStock,
  type OpenHold,
  type StockRow,
  stockHistory,
  streamHolds,
} from './queries.js';
export { refuseEvent, retryParked } from './repair.js';
export { ANY_SCHEMA, LEDGER_SCHEMA, STOCK } from './schema.js';
