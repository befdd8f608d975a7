import type { InboxStatus } from '@acklast/postgres';
import type { Overview } from '../api.js';
import { average, drawChart, type Kind, outline, rate } from './chart.js';
import { get } from './client.js';
import { byId, el, figure, fill, link, patch, time } from './dom.js';

const RATE_SECONDS = 10;
const BACKLOG_SAMPLES = 60;

const inboxChoice = byId<HTMLSelectElement>('inbox');
const rangeChoice = byId<HTMLSelectElement>('range');
let backlog = { inbox: '', samples: [] as number[] };
let latestRead = 0;

export async function refreshOverview(): Promise<void> {
  const thisRead = ++latestRead;
  let failure: string | undefined;
  try {
    const overview = await get('overview', {
      inbox: inboxChoice.value,
      seconds: rangeChoice.value,
    });
    if (thisRead === latestRead) draw(overview);
  } catch (error) {
    failure = `These figures are out of date: ${(error as Error).message}. Trying again.`;
  }
  document.body.classList.toggle('offline', failure !== undefined);
  patch(byId('connection'), el('span', '', failure ? 'Offline' : 'Live'));
  patch(byId('outage'), el('div', '', failure && el('p', 'problem', failure)));
}

function draw({ ledger, inboxes, activity }: Overview): void {
  patch(byId('ledger'), el('span', '', ledger));
  const choices = inboxes.map(({ inbox }) => el('option', { value: inbox }, inbox));
  patch(inboxChoice, el('select', '', ...choices));
  inboxChoice.hidden = inboxes.length < 2;

  drawChart(activity);
  for (const kind of ['applied', 'refused', 'duplicates'] satisfies Kind[]) {
    fill(byId(`rate-${kind}`), rate(average(activity.slice(-RATE_SECONDS), kind)));
  }
  const chosen = inboxes.find(({ inbox }) => inbox === inboxChoice.value);
  if (chosen) drawWaiting(chosen);

  const blockers = inboxes.flatMap(({ blocking }) => blocking);
  const warnings = blockers.map(({ eventId, reason, since }) => {
    const event = link({ event: eventId }, eventId);
    return el(
      'p',
      'warning',
      'A worker has waited on ',
      event,
      ' since ',
      time(since),
      `: ${reason}.`,
    );
  });
  patch(byId('blockers'), el('div', '', ...warnings));
}

function drawWaiting(status: InboxStatus): void {
  const { inbox, parked, pending, destination, outboxMessages, outboxAgeSeconds } = status;
  fill(byId('parked-count'), figure(parked));
  fill(byId('pending-note'), pending ? `and ${figure(pending)} pending` : 'in all');

  const idle = destination ? 'all sent' : 'no destination';
  fill(byId('outbox-count'), figure(outboxMessages));
  fill(byId('outbox-note'), outboxMessages ? `oldest ${age(outboxAgeSeconds)}` : idle);
  byId('outbox').title = destination ? `${destination.name} at ${destination.broker}` : '';

  const earlier = backlog.inbox === inbox ? backlog.samples : [];
  backlog = { inbox, samples: [...earlier, outboxMessages].slice(-BACKLOG_SAMPLES) };
  const line = outline(backlog.samples, Math.max(...backlog.samples, 1));
  byId('outbox-trend').setAttribute('points', line.join(' '));
}

function age(seconds: number): string {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}
