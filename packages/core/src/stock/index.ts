export { announce } from './announce.js';
export { decideImport, type ImportMode, type RefusalPolicy } from './decide.js';
export { decodeStockEvent, publishKey } from './decode.js';
export {
  byRow,
  type Line,
  type LineInput,
  linesJson,
  rowKey,
  type StockEvent,
  toLine,
} from './event.js';
export { type Loaded, STOCK_BATCH_LIMITS, type StockTransaction, stockHandler } from './handler.js';
export {
  type Balance,
  type Hold,
  type HoldState,
  LoadedStock,
  type MovementKind,
  type Movements,
  NONE,
} from './loaded-stock.js';
export { likenessOf } from './look-alikes.js';
export { DEFAULT_LOCATION, jsonSchemas, MAX_UNITS, type Outcome } from './schemas.js';
export {
  type Aliases,
  aliasProblem,
  fold,
  MEANINGS,
  type Meaning,
  NO_ALIASES,
} from './spelling.js';
