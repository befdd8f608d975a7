import { setTimeout as sleep } from 'node:timers/promises';
import type { Point } from '@acklast/conformance';
import type { Server } from '@acklast/servers';
import { type Lane, LEASE_MS, type Seat } from './lane.js';
import type { Ledger } from './ledger.js';
import type { Random } from './random.js';

export interface Target {
  readonly lane: Lane;
  readonly seat: Seat;
  readonly ledger: Ledger;
  readonly postgres: Server;
  /** Resolves when the producer has finished with the broker. */
  readonly published: Promise<unknown>;
}

/** `percent` is the kind's share of all faults. */
const KINDS = {
  kill: {
    percent: 40,
    async inflict({ lane, seat }: Target): Promise<void> {
      await seat.worker.kill();
      seat.worker = lane.start(seat);
    },
  },
  pause: {
    percent: 10,
    async inflict({ seat }: Target): Promise<void> {
      seat.worker.signal('SIGSTOP');
      await sleep(LEASE_MS * 1.5);
      seat.worker.signal('SIGCONT');
    },
  },
  'ended backend': {
    percent: 19,
    inflict: ({ ledger, seat }: Target): Promise<void> => ledger.endBackends(seat.applicationName),
  },
  'broker restart': {
    percent: 2,
    inflict: ({ lane, published }: Target): Promise<void> =>
      published.then(() => crash(lane.server)),
  },
  'cut broker connection': {
    percent: 13,
    inflict: ({ seat }: Target): unknown => seat.toBroker.cut(),
  },
  'database restart': {
    percent: 3,
    inflict: ({ postgres }: Target): Promise<void> => crash(postgres),
  },
  'cut database connection': {
    percent: 13,
    inflict: ({ seat }: Target): unknown => seat.toDatabase.cut(),
  },
};

export interface Fault {
  readonly kind: keyof typeof KINDS;
  /** Where its worker is when it strikes. Undefined is wherever the worker is just after a delivery. */
  readonly point: Point | undefined;
}

const POINTS = [
  'beforeBegin',
  'beforeCommit',
  'afterCommit',
  'beforeAcknowledge',
  undefined,
] as const;

/** Each kind as near to its share as `count` allows, in random order. */
export function planFaults(random: Random, count: number): Fault[] {
  const deck = Object.entries(KINDS).flatMap(([kind, { percent }]) => Array(percent).fill(kind));
  const offset = random.below(deck.length);
  return random.shuffled(
    Array.from({ length: count }, (_, index) => ({
      kind: deck[Math.floor((index * deck.length + offset) / count)],
      point: random.pick(POINTS),
    })),
  );
}

export async function inflict({ kind }: Fault, target: Target): Promise<void> {
  await KINDS[kind].inflict(target);
}

async function crash(server: Server): Promise<void> {
  await server.kill();
  await server.start();
}
