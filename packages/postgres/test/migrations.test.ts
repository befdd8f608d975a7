import { createDatabase } from '@acklast/servers';
import { describe, expect, test } from 'vitest';
import * as store from '../src/index.js';

describe('migrations', () => {
  test('run once when several workers start at once, and refuse a newer schema', async () => {
    const created = await createDatabase();
    const database = store.connectDatabase({ url: created.url });
    try {
      const runs = await Promise.all([1, 2, 3, 4].map(() => store.migrate(database)));
      expect(runs.flat()).toEqual(['001-ledger.sql', '002-roster-and-aliases.sql']);
      await database.withConnection((each) =>
        each.query(`INSERT INTO acklast.migrations VALUES ('999-future.sql')`),
      );
      await expect(store.migrate(database)).rejects.toThrow(/999-future.sql; upgrade acklast/);
    } finally {
      await database.close();
      await created.drop();
    }
  });
});
