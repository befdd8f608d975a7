import { Settler } from '@acklast/core';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { expireHolds, stockInbox, systemClock } from '../../src/index.js';
import { anyEvent, Model, OPENING_STOCK } from './model.js';
import { delivery, useShop } from './shop.js';

const shop = useShop();
const never = new AbortController().signal;

/** Settles every message as a worker would, and returns the faults that it met. */
async function work(messages, batchSize) {
  const faults = [];
  const inbox = stockInbox(shop.database, { batchSize, timeoutMs: 60_000 });
  const settler = new Settler(inbox, systemClock, (seen) => {
    if (seen.type === 'fault') faults.push(String(seen.error));
  });
  const waiting = inbox.decode(messages.map(delivery));
  while (waiting.length > 0) waiting.splice(0, (await settler.next(waiting, never)).count);
  return faults;
}

async function open() {
  await shop.reset();
  await shop.stock(OPENING_STOCK);
  await shop.announce();
}

test('any split into batches gives the results of one at a time', async () => {
  const event = fc
    .tuple(anyEvent(fc.constantFrom('x', 'y', 'z')), fc.nat(25))
    .map(([fields, id]) => ({ ...fields, eventId: `e${id}` }));
  const bad = fc.constantFrom('junk', { eventId: 'e1', sku: 'A', units: 0 });
  const step = fc.record({
    message: fc.oneof({ arbitrary: event, weight: 9 }, { arbitrary: bad, weight: 1 }),
    repeat: fc.option(fc.nat(), { freq: 2 }),
    cut: fc.nat(4),
  });

  async function resultsOf(batches) {
    await open();
    for (const batch of batches) await shop.settleAll(batch);
    const outcomes = (await shop.outcomes()).map(({ outcomeId, ...outcome }) => outcome);
    return {
      balances: await shop.balances(),
      decided: outcomes.filter((each) => each.outcome !== 'parked'),
      byEvent: outcomes.toSorted((a, b) => a.eventId.localeCompare(b.eventId)),
      events: await shop.sql(
        'SELECT event_id, outcome, reason, content FROM acklast.events ORDER BY 1',
      ),
      parked: await shop.sql(
        'SELECT reason, event_id, payload FROM acklast.parked ORDER BY 1, 2, 3',
      ),
    };
  }

  const property = fc.asyncProperty(
    fc.array(step, { minLength: 10, maxLength: 25 }),
    async (steps) => {
      const batches = [[]];
      for (const [index, { message, repeat, cut }] of steps.entries()) {
        batches.at(-1).push(message);
        if (repeat !== null) batches.at(-1).push(steps[repeat % (index + 1)].message);
        if (cut === 0) batches.push([]);
      }
      expect(await resultsOf(batches)).toEqual(
        await resultsOf(batches.flat().map((each) => [each])),
      );
    },
  );
  await fc.assert(property, { seed: 20_260_101, numRuns: 25 });
});

test.for([1, 2, 3])('four workers agree with the model, seed %i', async (seed) => {
  await open();
  const model = new Model(OPENING_STOCK);
  const sample = (arbitrary, numRuns, round) =>
    fc.sample(arbitrary, { seed: seed * 1000 + round, numRuns, unbiased: true });
  const reasons = new Set();
  let earlier = [];

  for (let round = 0; round < 12; round++) {
    const holdId = fc.integer({ min: round * 8, max: round * 8 + 20 }).map(String);
    const events = sample(anyEvent(holdId), 60, round).map((each, n) => ({
      ...each,
      eventId: `${round}-${n}`,
    }));
    const conflicts = earlier.slice(0, 3).map(({ eventId }) => ({ eventId, sku: 'A', units: 99 }));
    // Each worker gets its own quarter and some of everything else, in its own order.
    const everything = [...events, ...earlier, ...conflicts];
    const extras = sample(
      fc.shuffledSubarray(everything, { minLength: 20, maxLength: 20 }),
      4,
      round,
    );
    const shares = extras.map((extra, worker) => {
      const share = [...events.filter((_, n) => n % 4 === worker), ...extra];
      return sample(fc.shuffledSubarray(share, { minLength: share.length }), 1, round + worker)[0];
    });

    // Steps dwarf the test's own running time, so real time decides nothing.
    const seconds = [0, 1100, 2200][(round + seed) % 3];
    await shop.pass(seconds);
    const due = model.pass(seconds);
    const [, ...faults] = await Promise.all([
      expireHolds(shop.database),
      ...shares.map((share, worker) => work(share, 2 + worker * 5)),
    ]);
    expect(faults.flat()).toEqual([]);

    // The outbox's order is an order in which the events could have come one at a time.
    const outcomes = await shop.outcomes();
    const idsOf = (list) => list.map((each) => each.eventId).sort();
    const decided = outcomes.filter((each) => each.outcome !== 'expired');
    expect(idsOf(outcomes.filter((each) => each.outcome === 'expired'))).toEqual(due.sort());
    expect(idsOf(decided)).toEqual(idsOf(events));
    for (const { eventId, reason } of decided) {
      const expected = model.apply(events.find((each) => each.eventId === eventId));
      expect(reason ?? 'applied', eventId).toBe(expected);
      reasons.add(expected);
    }
    expect(await shop.balances()).toEqual(model.stock);
    earlier = events;
  }
  expect(reasons.size).toBeGreaterThanOrEqual(7);
  await shop.expectClean();
});

test('a flash sale of 100,000 holds on 1,000 units grants exactly 1,000', async () => {
  await shop.stock({ ticket: 1000 });
  const holdsOf = (worker) =>
    Array.from({ length: 25_000 }, (_, n) => {
      return {
        eventId: `${n}-${worker}`,
        type: 'hold',
        holdId: `h${n}-${worker}`,
        sku: 'ticket',
        units: 1,
      };
    });
  const faults = await Promise.all([0, 1, 2, 3].map((worker) => work(holdsOf(worker), 400)));
  expect(faults.flat()).toEqual([]);
  expect(
    await shop.sql('SELECT reason, count(*)::int FROM acklast.events GROUP BY 1 ORDER BY 1'),
  ).toEqual([
    { reason: 'insufficient_stock', count: 99_000 },
    { reason: null, count: 1000 },
  ]);
  expect(await shop.balances()).toEqual({ ticket: [1000, 1000] });
  await shop.expectClean();
});

test('workers that take the same rows and IDs in opposite orders never deadlock', async () => {
  const skus = Array.from({ length: 300 }, (_, n) => `S${n}`);
  const events = skus.flatMap((sku) => [
    { eventId: `in-${sku}`, type: 'adjust', sku, units: 1 },
    { eventId: `bad-${sku}`, sku, units: 0 },
    { eventId: `free-${sku}`, type: 'release', holdId: sku },
  ]);
  const runs = [events, events.toReversed(), events, events.toReversed()];
  const faults = await Promise.all(runs.map((run, worker) => work(run, worker < 2 ? 900 : 150)));
  expect(faults.flat()).toEqual([]);
  expect(await shop.balances()).toEqual(Object.fromEntries(skus.map((sku) => [sku, [1, 0]])));
  await shop.expectClean();
});
