import { filePublisher } from '@acklast/file';
import { audit, importStock, listStock } from '@acklast/ledger/runtime';
import { listParked } from '@acklast/postgres';
import { indented, table } from '../output/table.js';
import { counted, figure, print } from '../output/terminal.js';
import { runWorker } from './child.js';
import { OPENING_STOCK, type Script, SKUS, workOut, writeScript } from './shop.js';
import type { Stage } from './stage.js';

const DIE_AFTER_MESSAGES = 2000;

/** Sells through a worker's crash, and rejects unless the ledger then adds up. */
export async function playCrash(stage: Stage): Promise<void> {
  const { database, databaseUrl, brokerUrl } = stage;
  const rows = Object.entries(OPENING_STOCK).map(([sku, units], line) => ({ line, sku, units }));
  const { created } = await importStock(database, rows);
  await print('', `1. Stocked the shop with ${counted(created, 'SKU')}.`);

  const script = writeScript();
  await filePublisher({ url: brokerUrl }).publish(script.lines.map((payload) => ({ payload })));
  await print(
    `2. Sent ${counted(script.lines.length, 'message')}: ${counted(script.orders.length, 'order')}, ` +
      `${figure(script.resent)} duplicates, a conflict (a reused ID) and a broken message.`,
  );

  const plan = { databaseUrl, brokerUrl, untilIdle: true };
  const first = await runWorker({ ...plan, dieAfter: DIE_AFTER_MESSAGES });
  const unacknowledged = first.committed - first.acknowledged;
  if (first.signal !== 'SIGKILL' || unacknowledged <= 0) {
    throw new Error('the first worker was not killed between a commit and its acknowledgement');
  }
  await print(
    `3. A worker (pid ${first.pid}) committed ${figure(first.committed)} and acknowledged ${figure(first.acknowledged)}. ` +
      `Then it was killed with ${first.signal},`,
    `   between a commit and its acknowledgement: ${figure(unacknowledged)} will be delivered again.`,
  );

  const second = await runWorker(plan);
  await print(
    `4. A new worker (pid ${second.pid}) took the ${figure(second.committed)} unacknowledged messages, ` +
      `and found ${figure(second.duplicates)} to be duplicates.`,
    '5. Read back from PostgreSQL, beside what taking each order once would give:',
    '',
  );
  await reckon(stage, script, first.acknowledged + second.acknowledged);
}

type Check = readonly [what: string, found: number, expected: number];

async function reckon({ database }: Stage, script: Script, acknowledged: number): Promise<void> {
  const expected = workOut(script.orders);
  const report = await audit(database);
  const stock = await listStock(database, { limit: SKUS.length });
  const parked = await listParked(database, { limit: script.lines.length });
  const parkedAs = (reason: string): number => parked.filter((row) => row.reason === reason).length;
  const checks: Check[] = [
    ['Messages acknowledged', acknowledged, script.lines.length],
    ['Orders applied', report.applied, expected.applied],
    ['Orders refused: sold out', report.refused, expected.refused],
    ['Parked: conflict', parkedAs('conflict'), 1],
    ['Parked: invalid', parkedAs('invalid'), 1],
    ...Object.entries(expected.left).map(([sku, units]): Check => {
      const onHand = stock.find((row) => row.sku === sku)?.onHand ?? Number.NaN;
      return [`Left of ${OPENING_STOCK[sku]} ${sku}`, onHand, units];
    }),
    ['Drift found by the audit', report.driftCount, 0],
  ];
  const lines = table<Check>(
    {
      '': ([what]) => what,
      COUNTED: ([, found]) => found,
      EXPECTED: ([, , wanted]) => wanted,
      ' ': ([, found, wanted]) => (found === wanted ? 'ok' : 'WRONG'),
    },
    checks,
  );
  await print(...indented(lines), '');
  if (checks.some(([, found, wanted]) => found !== wanted)) {
    throw new Error('the ledger does not add up');
  }
  await print(
    `The audit is clean over ${counted(report.movements, 'movement')}: no order was lost, and none was applied twice.`,
  );
}
