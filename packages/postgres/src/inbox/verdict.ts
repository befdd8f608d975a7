import type { Absence } from './processes.js';
import type { InboxStatus } from './status.js';

/** The worst first. */
const STATES = ['stopped', 'blocked', 'behind', 'flowing', 'idle'] as const;

export interface Verdict {
  readonly state: (typeof STATES)[number];
  /** When that began, if it is known. */
  readonly since: string | null;
  /** Whole sentences that begin with the state. They leave `since` for the reader to format. */
  readonly text: string;
}

type Finding = readonly [state: Verdict['state'], since: string | null, what: string];

/** Work that has waited this long is late. It is also the span of `settledLately`. */
const LATE_MS = 10_000;
const KINDS = { worker: 'worker', relay: 'relay', api: 'API server' } as const;

/** Whether it is all working: the worst that is true of any inbox. */
export function verdictOf(statuses: readonly InboxStatus[]): Verdict {
  const troubles = statuses
    .flatMap((status) =>
      troublesOf(status).map(
        ([state, since, what]): Finding => [
          state,
          since,
          statuses.length > 1 ? `in the inbox ${status.inbox}, ${what}` : what,
        ],
      ),
    )
    .sort(([a], [b]) => STATES.indexOf(a) - STATES.indexOf(b));
  const [state, since, what] = troubles[0] ?? calmOf(statuses);
  const gaps = statuses.flatMap((status) => status.gaps).length;
  const sentences = [
    `${state.charAt(0).toUpperCase()}${state.slice(1)}: ${what}`,
    troubles.length > 1 && `And ${count(troubles.length - 1, 'more problem')}`,
    gaps > 0 && `Messages may be lost: ${count(gaps, 'gap')} reported`,
  ];
  return { state, since, text: `${sentences.filter(Boolean).join('. ')}.` };
}

function troublesOf(status: InboxStatus): Finding[] {
  const { workers, absent, dueSince, lastSeenAt, blocking } = status;
  // A blocker is on record a moment before its worker's next heartbeat.
  const blocked = (workers.some(({ waitingOn }) => waitingOn) ? [] : blocking).map(
    ({ eventId, reason, since }): Finding => [
      'blocked',
      since,
      `event ${JSON.stringify(eventId)} blocks the events behind it: ${reason}`,
    ],
  );
  if (workers.length === 0 && absent.length === 0) {
    // An inbox that only its callers feed needs no worker until they leave work for one.
    if (!dueSince) return blocked;
    return [['stopped', lastSeenAt ?? dueSince, `no worker is running, and ${waitingIn(status)}`]];
  }
  const sources = new Set(workers.flatMap(({ source }) => source ?? []));
  const ofSources = [...sources].flatMap((source) => troubleWith(source, status));
  return [
    ...absent.map(missing),
    ...ofSources,
    ...blocked,
    ...(workers.length > 0 ? leftWork(status) : []),
  ];
}

function missing({ kind, source, since, lag }: Absence): Finding {
  const what = source ? `no worker reads ${source}` : `no ${KINDS[kind]} is running`;
  return ['stopped', since, lag ? `${what}, which had ${count(lag, 'message')} waiting` : what];
}

function troubleWith(source: string, status: InboxStatus): Finding[] {
  const all = status.workers.filter((each) => each.source === source);
  const active = all.filter(({ role }) => role === 'active');
  if (active.length === 0) {
    const cutOff = all.find(({ role }) => role === 'connecting');
    const why = cutOff?.waitingOn ?? 'a standby has not taken over';
    return [['stopped', cutOff?.roleSince ?? null, `no worker reads ${source} (${why})`]];
  }
  const held = active.find(({ waitingOn }) => waitingOn);
  if (held?.waitingOn) return [['blocked', held.waitingSince, held.waitingOn]];
  // A busy source is never empty, so it is behind only with more than was settled in as long.
  const late = active.find(
    ({ lag, lagSince }) => isLate(lagSince, status) && (lag ?? 0) > status.settledLately,
  );
  if (!late?.lag) return [];
  return [['behind', late.lagSince, `${source} has ${count(late.lag, 'message')} waiting`]];
}

function leftWork(status: InboxStatus): Finding[] {
  const failing = status.routes.find(({ error }) => error);
  if (failing) {
    const what = `the outbox cannot send ${count(failing.messages, 'message')} (${failing.error})`;
    return [['blocked', failing.failingSince, what]];
  }
  return isLate(status.dueSince, status) ? [['behind', status.dueSince, waitingIn(status)]] : [];
}

function calmOf(statuses: readonly InboxStatus[]): Finding {
  const settled = statuses.reduce((sum, { settledLately }) => sum + settledLately, 0);
  const workers = statuses.flatMap((status) => status.workers);
  if (settled > 0)
    return ['flowing', null, `${count(settled, 'message')} settled in the last 10 s`];
  if (workers.length === 0) {
    const since = latest(statuses.map(({ lastSeenAt }) => lastSeenAt));
    return ['idle', since, 'no worker is running, and none is expected'];
  }
  if (workers.some(({ lag }) => lag) || statuses.some(({ dueSince }) => dueSince)) {
    return ['flowing', null, 'messages have just arrived'];
  }
  return ['idle', latest(statuses.map(({ lastCommitAt }) => lastCommitAt)), 'nothing is due'];
}

function waitingIn({ outboxMessages, pending }: InboxStatus): string {
  const parts = [
    outboxMessages > 0 && count(outboxMessages, 'unsent message'),
    pending > 0 && count(pending, 'stored message'),
  ];
  return `the database has ${parts.filter(Boolean).join(' and ')}`;
}

function isLate(since: string | null, { checkedAt }: InboxStatus): boolean {
  return since !== null && Date.parse(checkedAt) - Date.parse(since) >= LATE_MS;
}

function latest(times: readonly (string | null)[]): string | null {
  const known = times.filter((time) => time !== null);
  return known.sort((a, b) => Date.parse(b) - Date.parse(a))[0] ?? null;
}

function count(n: number, thing: string): string {
  return `${n.toLocaleString('en-US')} ${thing}${n === 1 ? '' : 's'}`;
}
