import type { HistoryRow, OpenHold, StockRow } from '@acklast/ledger/runtime';
import { get } from './client.js';
import { byId, type Child, type Columns, el, facts, figure, link, table, time } from './dom.js';
import { Pager } from './pager.js';

export const stockList = new Pager<StockRow>(
  {
    SKU: ({ sku, location }) => link({ sku, location }, sku),
    Location: (row) => row.location,
    'On hand': (row) => row.onHand,
    Held: (row) => row.held,
    Available: (row) => row.available,
  },
  'No stock rows match. The search is for the start of a SKU, case included.',
  (position) => get('stock', { ...position, prefix: byId<HTMLInputElement>('prefix').value }),
);

const HISTORY: Columns<HistoryRow> = {
  Time: (row) => time(row.at),
  Event: ({ eventId, kind }) => (kind === 'import' ? eventId : link({ event: eventId }, eventId)),
  Movement: (row) => `${row.kind} ${signed(row.onHandChange || row.heldChange)}`,
  'On hand': (row) => row.onHand,
  Held: (row) => row.held,
};

const HOLDS: Columns<OpenHold> = {
  Hold: (hold) => link({ event: hold.eventId }, hold.holdId),
  Placed: (hold) => time(hold.placedAt),
  Expires: (hold) => (hold.deadline ? time(hold.deadline) : 'never'),
  Units: ({ lines }) =>
    lines
      .map(({ units, location }) => figure(units) + (location ? ` at ${location}` : ''))
      .join(', '),
};

export function signed(change: number): string {
  return change.toLocaleString('en-US', { signDisplay: 'exceptZero' });
}

export async function stockDetail(sku: string, location: string): Promise<Child[]> {
  const history = new Pager(HISTORY, 'No movements.', (position) =>
    get('history', { ...position, sku, location }),
  );
  const [balance] = await Promise.all([get('balance', { sku, location }), history.refresh()]);
  return [
    facts({
      Location: location,
      'On hand': figure(balance.onHand),
      Held: figure(balance.held),
      Available: figure(balance.available),
    }),
    el('h3', '', 'History, newest first'),
    history.element,
    el('h3', '', 'Open holds, oldest first'),
    balance.holds.length > 0 ? table(HOLDS, balance.holds) : el('p', 'empty', 'None.'),
    balance.moreHolds &&
      el('p', 'hint', 'There are more; acklast holds list --sku gives them all.'),
  ];
}
