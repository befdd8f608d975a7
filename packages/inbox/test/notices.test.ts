import { expect, test } from 'vitest';
import { POOLS, useDatabase } from './support.js';

const setUp = useDatabase();

test.each(POOLS)("on %s, a deferred trigger's warning casts no doubt on a commit", async (kind) => {
  const t = await setUp(kind);
  await t.select(`
    CREATE FUNCTION ${t.name}() RETURNS trigger LANGUAGE plpgsql AS
      $$ BEGIN RAISE WARNING 'look'; RETURN NULL; END $$;
    CREATE CONSTRAINT TRIGGER warn AFTER INSERT ON ${t.name} INITIALLY DEFERRED
      FOR EACH ROW EXECUTE FUNCTION ${t.name}()`);
  expect(await t.inbox().receive({ id: 'a' })).toEqual({ status: 'applied' });
});
