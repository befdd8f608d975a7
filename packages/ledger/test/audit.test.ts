import { describe, expect, test } from 'vitest';
import { audit } from '../src/audit.js';
import { orders, useShop } from './shop.js';

const shop = useShop();

describe('audit', () => {
  const copyPage = `INSERT INTO acklast.journal SELECT id + $1, written_at, entries FROM acklast.journal ORDER BY id DESC LIMIT 1`;
  test.for([
    ['UPDATE acklast.balances SET on_hand = on_hand + 1', 'but its movements give'],
    ['DELETE FROM acklast.balances', 'no stock row'],
    [`UPDATE acklast.holds SET state = 'released'`, 'open holds add up to 0'],
    [`DELETE FROM acklast.markers WHERE event_id = 'e0'`, 'not on record'],
    ['DELETE FROM acklast.imports', 'not on record'],
    [`UPDATE acklast.markers SET reason = 'overflow'`, 'refused but has movements'],
    ['UPDATE acklast.markers SET reason = NULL', 'applied but has no movements'],
    [copyPage.replace('$1', '1'), 'two sets of movements'],
    [copyPage.replace('$1', '1024'), 'two sets of movements'],
  ])('notices %s', async ([damage, problem]) => {
    await shop.stock({ A: 2 });
    await shop.settle([
      { eventId: 'h', type: 'hold', holdId: 'h', sku: 'A', units: 1 },
      ...orders('e', 2),
    ]);
    expect(await audit(shop.database)).toMatchObject({
      clean: true,
      applied: 2,
      refused: 1,
      openHolds: 1,
    });
    await shop.sql(damage);
    const report = await audit(shop.database);
    expect(report.clean).toBe(false);
    expect(report.drift.map((each) => each.problem).join('\n')).toContain(problem);
  });

  test('is clean when a worker commits between its checks', async () => {
    await shop.stock({ A: 100 });
    let sent = 0;
    const interleaved = {
      withConnection: (work) =>
        shop.database.withConnection((connection) =>
          work({
            ...connection,
            async query(text, values) {
              await shop.settle([
                { eventId: `h${sent}`, type: 'hold', holdId: `h${sent++}`, sku: 'A', units: 1 },
              ]);
              return connection.query(text, values);
            },
          }),
        ),
    };
    const report = await audit(interleaved);
    expect(report).toMatchObject({ clean: true, openHolds: report.applied });
    expect(sent).toBeGreaterThan(report.applied);
  });
});
