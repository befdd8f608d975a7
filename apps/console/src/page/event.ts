import type { EventMovement, LedgerRecord } from '@acklast/ledger/runtime';
import type { Blocker } from '@acklast/postgres';
import { actionForm } from './action.js';
import { get, post } from './client.js';
import { badge, type Child, type Columns, el, facts, link, pretty, table, time } from './dom.js';
import { PARKED_COLUMNS } from './parked.js';
import { signed } from './stock.js';

const MOVEMENTS: Columns<EventMovement> = {
  SKU: ({ sku, location }) => link({ sku, location }, sku),
  Location: (row) => row.location,
  Kind: (row) => row.kind,
  'On hand': (row) => signed(row.onHandChange),
  Held: (row) => signed(row.heldChange),
};

const REFUSAL_RESULTS = {
  refused: 'Refused. Its worker can go on.',
  already_settled: 'It had been settled already.',
  not_blocking: 'No worker is waiting on it any more.',
};

export async function eventDetail(id: string): Promise<Child[]> {
  const { records, parked, blocking } = await get('event', { id });
  if (records.length + parked.length + blocking.length === 0) {
    return [el('p', 'empty', 'Nothing is on record under this ID.')];
  }
  return [
    ...blocking.flatMap(describeBlocker),
    ...records.flatMap(describeRecord),
    parked.length > 0 && el('h3', '', 'Parked under this ID'),
    parked.length > 0 && table(PARKED_COLUMNS, parked),
  ];
}

function describeRecord(record: LedgerRecord): Child[] {
  const { movements } = record;
  return [
    facts({
      Outcome: record.outcome && badge(record.outcome),
      Reason: record.reason,
      State: record.state,
      Inbox: record.inbox,
      Settled: record.settledAt && time(record.settledAt),
      'Failed tries': record.tries?.toString(),
      'Last error': record.error,
      Detail: record.detail !== null && pretty(record.detail),
      Content: pretty(record.content),
    }),
    movements.length > 0 && el('h3', '', 'Movements'),
    movements.length > 0 && table(MOVEMENTS, movements),
  ];
}

function describeBlocker({ eventId, reason, since }: Blocker): Child[] {
  const refuse = {
    label: 'Refuse this event',
    question: 'Record this event as refused? It will not apply when stock arrives.',
    run: async (): Promise<string> => REFUSAL_RESULTS[await post('refuse', { id: eventId })],
  };
  return [
    facts({ State: badge('blocking'), Reason: reason, Since: time(since) }),
    el('p', 'hint', 'Its worker waits until the stock arrives, or the event is refused.'),
    actionForm([], [refuse]),
  ];
}
