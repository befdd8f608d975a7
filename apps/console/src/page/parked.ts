import type { RetryResult } from '@acklast/inbox/runtime';
import type { ParkedMessage, ParkedSummary } from '@acklast/postgres';
import type { MessageView } from '../api.js';
import { actionForm } from './action.js';
import { get, post } from './client.js';
import { badge, byId, type Child, type Columns, el, facts, figure, link, time } from './dom.js';
import { Pager } from './pager.js';

export const PARKED_COLUMNS: Columns<ParkedSummary> = {
  Message: ({ id }) => link({ parked: String(id) }, `#${id}`),
  Reason: (row) => badge(row.reason),
  Event: (row) => row.eventId ?? el('span', 'hint', 'unreadable'),
  Parked: (row) => (row.retryRequested ? 'retry requested' : time(row.parkedAt)),
};

export const parkedList = new Pager(PARKED_COLUMNS, 'No parked messages match.', (position) =>
  get('parked', {
    ...position,
    inbox: byId<HTMLSelectElement>('inbox').value,
    reason: byId<HTMLSelectElement>('reason').value,
  }),
);

export async function parkedDetail(id: string): Promise<Child[]> {
  const message = await get('message', { id });
  const { eventId, conflict, isText, isCut } = message;
  return [
    facts({
      Reason: badge(message.reason),
      Detail: message.detail,
      Event: eventId && link({ event: eventId }, eventId),
      Key: message.key,
      Inbox: message.inbox,
      Parked: time(message.parkedAt),
      Retry: message.retryRequested && 'requested',
    }),
    conflict && el('h3', '', 'The two versions'),
    conflict && sideBySide(conflict),
    el(
      'h3',
      '',
      `As received: ${figure(message.bytes)} bytes${isText ? '' : ', not UTF-8, in hex'}`,
    ),
    el('pre', 'payload', message.payload),
    isCut && el('p', 'hint', `This is its start; acklast parked show ${id} --raw gives all of it.`),
    repairs(message),
  ];
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function sideBySide({ first, second }: NonNullable<ParkedMessage['conflict']>): HTMLElement {
  const byField = isRecord(first) && isRecord(second);
  const versions = [first, second].map(
    (version) => new Map(Object.entries(byField ? (version as object) : { content: version })),
  );
  const body = el('tbody', '');
  for (const name of new Set(versions.flatMap((version) => [...version.keys()]))) {
    const [a, b] = versions.map((version) => version.get(name));
    const cells = [a, b].map((value) => el('td', '', comparable(value, a, b)));
    const differs = JSON.stringify(a) !== JSON.stringify(b);
    body.append(el('tr', differs ? 'differs' : '', el('th', '', name), ...cells));
  }
  const heads = ['Field', 'First, which stands', 'This one'].map((text) => el('th', '', text));
  return el('table', 'versions', el('thead', '', el('tr', '', ...heads)), body);
}

/** One version of a field, with the lines that the other version lacks marked. */
function comparable(value: unknown, ...versions: unknown[]): HTMLElement {
  if (value === undefined) return el('span', 'hint', 'absent');
  const linesOf = (version: unknown): string[] =>
    JSON.stringify(version, null, 1)?.split('\n') ?? [];
  const known = versions.map((version) => new Set(linesOf(version)));
  const block = el('pre', '');
  for (const line of linesOf(value)) {
    block.append(el(known.every((lines) => lines.has(line)) ? 'span' : 'mark', '', line), '\n');
  }
  return block;
}

function repairs({ id, reason }: MessageView): HTMLElement {
  const newId = el('input', { required: true, spellcheck: false });
  const ignoreKey = el('input', { type: 'checkbox' });
  const inputs = [
    ...(reason === 'conflict' ? [el('label', 'grow', 'New event ID', newId)] : []),
    ...(reason === 'key_mismatch' ? [el('label', 'check', ignoreKey, 'Ignore the key')] : []),
  ];
  return actionForm(inputs, [
    {
      label: 'Retry',
      run: async () =>
        describeRetry(await post('retry', { id, as: newId.value, ignoreKey: ignoreKey.checked })),
    },
    {
      label: 'Discard',
      question: `Discard message #${id}? It is erased for good, and a replay will not park it again.`,
      run: async () => ((await post('discard', { id })).discarded ? 'Discarded.' : GONE),
    },
  ]);
}

const GONE = 'It is no longer parked: someone else has dealt with it.';

function describeRetry(result: RetryResult): string {
  switch (result.status) {
    case 'applied':
      return 'Applied.';
    case 'duplicate':
      return 'A duplicate: this event was settled before, and nothing has changed.';
    case 'refused':
      return `Refused: ${result.reason}.`;
    case 'requested':
      return "Requested. The inbox's own process will run it.";
    case 'not_found':
      return GONE;
    case 'still_parked':
      throw new Error(`Still parked as ${result.reason}: ${result.detail}`);
  }
}
