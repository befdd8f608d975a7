import { event, hold, refuse, search } from './lookup.js';
import { dismiss, overview } from './overview.js';
import { discard, forecast, message, parked, retry, selection } from './parked.js';
import { balance, history, holds, stock } from './stock.js';

/** The calls under `/api/`, by method. A GET never changes anything. */
export const API = {
  GET: {
    overview,
    search,
    event,
    hold,
    stock,
    balance,
    history,
    holds,
    parked,
    message,
    forecast,
    selection,
  },
  POST: { retry, discard, refuse, dismiss },
};
