import { statusOfAll } from '@acklast/ledger/runtime';
import {
  activity,
  type Blocker,
  type Database,
  type InboxStatus,
  type RouteStatus,
} from '@acklast/postgres';
import { describeDestination } from '@acklast/worker';
import { Command } from 'commander';
import { fields, indented, time } from '../output/table.js';
import { figure, printResult } from '../output/terminal.js';
import { type CommonFlags, readingInboxes, withCommonOptions } from './shared.js';

interface Status extends InboxStatus {
  readonly lastMinute: { applied: number; refused: number; duplicates: number; parked: number };
}

export function statusCommand(): Command {
  const command = new Command('status').description(
    'Show recent results, and what is parked, blocked or unsent',
  );
  return withCommonOptions(command).action(async (flags: CommonFlags) => {
    const inboxes = await readingInboxes(flags, readStatus);
    await printResult(flags.json, inboxes, inboxes.flatMap(describeInbox).slice(1));
  });
}

async function readStatus(database: Database): Promise<Status[]> {
  const all: Status[] = [];
  for (const status of await statusOfAll(database)) {
    const lastMinute = { applied: 0, refused: 0, duplicates: 0, parked: 0 };
    for (const point of await activity(database, { inbox: status.inbox, seconds: 60 })) {
      for (const kind of Object.keys(lastMinute) as (keyof typeof lastMinute)[]) {
        lastMinute[kind] += point[kind];
      }
    }
    all.push({ ...status, lastMinute });
  }
  return all;
}

function describeInbox(status: Status): string[] {
  const results = Object.entries(status.lastMinute).map(([kind, n]) => `${figure(n)} ${kind}`);
  const summary = fields({
    'Last minute': results.join(', '),
    Parked: figure(status.parked),
    Pending: status.pending ? figure(status.pending) : null,
    Destination: status.destination && describeDestination(status.destination),
    Outbox: describeOutbox(status),
  });
  const blockers = status.blocking.flatMap(describeBlocker);
  return [
    '',
    `Inbox ${status.inbox}`,
    ...indented([...summary, ...status.routes.flatMap(describeRoute), ...blockers]),
  ];
}

function describeRoute({ to, exchange, messages, error, failingSince }: RouteStatus): string[] {
  if (!error || !failingSince) return [];
  const where =
    [to, exchange && `through ${exchange}`].filter(Boolean).join(' ') || 'its own destination';
  return [`${figure(messages)} for ${where} cannot be sent, since ${time(failingSince)}: ${error}`];
}

export function describeOutbox({ outboxMessages, outboxAgeSeconds }: InboxStatus): string {
  if (outboxMessages === 0) return 'empty';
  return `${figure(outboxMessages)} unsent, the oldest for ${Math.round(outboxAgeSeconds)} s`;
}

export function describeBlocker({ eventId, reason, since }: Blocker): string[] {
  return [
    `A worker has waited on ${JSON.stringify(eventId)} since ${time(since)}: ${reason}.`,
    'Bring the stock in, or let the event go with `acklast events refuse ID`.',
  ];
}
