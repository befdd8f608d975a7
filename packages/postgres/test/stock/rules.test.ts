import { StoreError } from '@acklast/core';
import { describe, expect, test } from 'vitest';
import { stockInbox } from '../../src/index.js';
import { RULES } from './rules.js';
import { delivery, useShop } from './shop.js';

const shop = useShop();

function resultOf({ blocked, results: [result] }) {
  if (blocked) return 'waits';
  return result === 'duplicate' ? result : (result.reason ?? 'applied');
}

/** Sends one message on a connection that the server drops just before the given statement. */
async function sendAndFail({ send, failAt }) {
  const failing = {
    withConnection: (work) =>
      shop.database.withConnection((connection) =>
        work({
          ...connection,
          query: (text, values) =>
            text.includes(failAt) && !text.startsWith('BEGIN')
              ? connection.query('SELECT pg_terminate_backend(pg_backend_pid())')
              : connection.query(text, values),
        }),
      ),
  };
  const inbox = stockInbox(failing);
  await expect(inbox.settle(inbox.decode([delivery(send)]))).rejects.toThrow(StoreError);
  expect(await shop.sql('SELECT * FROM acklast.events')).toEqual([]);
}

async function oneAtATime({ steps, onRefusal }) {
  const announced = [];
  for (const step of steps) {
    if (step.passSeconds) await shop.pass(step.passSeconds);
    else if (step.failAt) await sendAndFail(step);
    else {
      const settlement = await shop.settle([step.send], { onRefusal });
      const outcomes = await shop.outcomes();
      announced.push(...outcomes);
      expect(resultOf(settlement), JSON.stringify(step.send).slice(0, 200)).toBe(step.gives);
      if (step.detail) expect(settlement.parked[0].detail).toContain(step.detail);
      if (step.outcome) expect(outcomes.at(-1)).toMatchObject(step.outcome);
      if (['duplicate', 'conflict', 'waits'].includes(step.gives)) expect(outcomes).toEqual([]);
    }
  }
  return announced;
}

/** The same steps, with every run of messages in one transaction. */
async function inBatches({ steps, onRefusal }) {
  let batch = [];
  for (const step of [...steps, { passSeconds: 0 }]) {
    if (step.gives && step.gives !== 'waits') batch.push(step.send);
    if (step.passSeconds === undefined) continue;
    await shop.settleAll(batch, { onRefusal });
    await shop.pass(step.passSeconds);
    batch = [];
  }
  return shop.outcomes();
}

async function play(scenario, send) {
  await shop.reset();
  await shop.stock(scenario.stock ?? { A: 10 });
  await shop.announce();
  const outcomes = await send(scenario);
  expect(await shop.balances()).toEqual(scenario.ends);
  await shop.expectClean();
  const parked = await shop.sql(
    'SELECT reason, event_id, payload FROM acklast.parked ORDER BY 1, 2, 3',
  );
  return {
    parked,
    outcomes: outcomes.map(({ outcomeId, ...rest }) => JSON.stringify(rest)).sort(),
  };
}

describe('ledger rules', () => {
  test.for(RULES)('$rule: $title', async (scenario) => {
    const single = await play(scenario, oneAtATime);
    const batched = await play(scenario, inBatches);
    expect(batched.outcomes).toEqual(single.outcomes);
    expect(JSON.stringify(batched.parked)).toBe(JSON.stringify(single.parked));
    if (scenario.parked) expect(single.parked).toHaveLength(scenario.parked);
    if (scenario.expired) {
      const expired = single.outcomes
        .map((each) => JSON.parse(each))
        .filter((each) => each.outcome === 'expired');
      expect(expired.map((each) => each.eventId)).toEqual(scenario.expired);
    }
  });
});
