// A program on acklast's library, with default settings. The argument names the API.
import { createInbox } from '@acklast/inbox';
import { adapterSource, createPool, DEBIT, type Reservation, reservation } from './assignment.js';

const DEBIT_ALL = `
  UPDATE stock SET available = available - sold.units
  FROM (SELECT sku, sum(units) AS units FROM unnest($1::text[], $2::int[]) line (sku, units) GROUP BY sku) sold
  WHERE stock.sku = sold.sku AND available >= sold.units`;

const common = {
  name: 'bench',
  pool: createPool(),
  source: adapterSource(),
  schema: reservation,
  id: ({ eventId }: Reservation): string => eventId,
};

const inbox =
  process.argv[2] === 'handleBatch'
    ? createInbox({
        ...common,
        async handleBatch(events, tx) {
          await tx.query(DEBIT_ALL, [
            events.map(({ sku }) => sku),
            events.map(({ units }) => units),
          ]);
        },
      })
    : createInbox({
        ...common,
        async handle({ sku, units }, tx) {
          await tx.query(DEBIT, [sku, units]);
        },
      });

await inbox.run();
