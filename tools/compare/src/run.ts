import { setTimeout as sleep } from 'node:timers/promises';
import type { WorkerProcess } from '@acklast/conformance';
import type { Server } from '@acklast/servers';
import { type Fault, inflict, planFaults } from './faults.js';
import { type BrokerKind, Lane, type Seat } from './lane.js';
import { Ledger, type Tally } from './ledger.js';
import { Random } from './random.js';
import { type Slice, Workload } from './workload.js';

export interface RunSettings {
  readonly seed: number;
  readonly events: number;
  readonly faults: number;
  /** For each broker. */
  readonly workers: number;
}

export interface Result extends Tally {
  readonly events: number;
  readonly faults: number;
  readonly kills: number;
  readonly redeliveries: number;
  readonly duplicates: number;
  /** For each fault, from its start until every event sent so far was in the ledger. */
  readonly recoveriesMs: readonly number[];
  readonly elapsedMs: number;
}

const MAX_SLICE_EVENTS = 10_000;
/** Events that take longer than this are left for the final count, which may find them lost. */
const PATIENCE_MS = 120_000;

/** Sends the whole workload through each of `brokers` at once, into one new ledger. */
export async function run(
  settings: RunSettings,
  postgres: Server,
  brokers: ReadonlyMap<BrokerKind, Server>,
  onProgress: (events: number) => void,
): Promise<Result> {
  const workload = new Workload(settings.seed, settings.events);
  const random = new Random(settings.seed);
  const count = Math.max(settings.faults, Math.ceil(settings.events / MAX_SLICE_EVENTS));
  const faults = planFaults(random, settings.faults);
  const recoveriesMs: number[] = [];
  const ledger = await Ledger.create(postgres.url, workload);
  const lanes = [...brokers].map(([kind, server]) => new Lane(kind, server, ledger.url));

  async function send(slice: Slice, fault: Fault | undefined): Promise<void> {
    const lane = random.pick(lanes);
    const victim = fault && nextVictim(lane, fault);
    const published = Promise.all(lanes.map((each) => each.publish(slice.messages)));
    const struck = victim?.then(async (seat) => {
      const struckAt = performance.now();
      for (const other of lane.seats) if (other !== seat) other.worker.proceed();
      await inflict(fault as Fault, { lane, seat, ledger, postgres, published });
      seat.worker.proceed();
      return struckAt;
    });
    const [struckAt] = await Promise.all([struck, published]);
    await poll(lanes, 25, () => ledger.has(slice));
    if (struckAt !== undefined) recoveriesMs.push(performance.now() - struckAt);
  }

  try {
    await Promise.all(lanes.map((lane) => lane.open(settings.workers)));
    const startedAt = performance.now();
    for (let done = 1; done <= count; done++) {
      const share = (total: number): number => Math.floor((total * done) / count);
      const dealt = recoveriesMs.length;
      const fault = share(faults.length) > dealt ? faults[dealt] : undefined;
      await send(workload.next(share(settings.events) - workload.events), fault);
      onProgress(workload.events);
    }
    const elapsedMs = performance.now() - startedAt;
    await Promise.all(lanes.map((lane) => lane.drain()));

    const workers = lanes.flatMap((lane) => lane.workers);
    return {
      ...(await ledger.tally(workload)),
      events: workload.events,
      faults: recoveriesMs.length,
      kills: workers.filter(({ ending }) => ending === 'SIGKILL').length,
      redeliveries: sum(workers, (w) => w.received) - sum(lanes, (lane) => lane.published),
      duplicates: sum(workers, (w) => w.duplicates),
      recoveriesMs,
      elapsedMs,
    };
  } finally {
    await Promise.all(lanes.map((lane) => lane.close()));
    await ledger.close();
  }
}

/** The first of the lane's workers to reach the fault's point, so that every fault meets work. */
async function nextVictim(lane: Lane, { point }: Fault): Promise<Seat> {
  const before = new Map(lane.seats.map(({ worker }) => [worker, worker.received]));
  for (const { worker } of lane.seats) worker.proceed(point);
  const isThere = (worker: WorkerProcess): boolean =>
    point ? worker.heldAt === point : worker.received !== before.get(worker);
  const seat = await poll([lane], 2, () => lane.seats.find(({ worker }) => isThere(worker)));
  if (!seat) throw new Error(`no worker took a message in ${PATIENCE_MS} ms`);
  return seat;
}

/** Finer than `waitFor`, since the wait is being timed. Undefined when patience runs out. */
async function poll<T>(
  lanes: readonly Lane[],
  everyMs: number,
  look: () => T | Promise<T>,
): Promise<T | undefined> {
  for (const end = performance.now() + PATIENCE_MS; performance.now() < end; await sleep(everyMs)) {
    for (const lane of lanes) lane.checkWorkers();
    const found = await look();
    if (found) return found;
  }
  return undefined;
}

function sum<T>(items: readonly T[], amount: (item: T) => number): number {
  return items.reduce((total, item) => total + amount(item), 0);
}
