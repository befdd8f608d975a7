import type { Migration } from '../database/schema.js';
import { LEASING } from './leasing.js';
import { PAUSING } from './pausing.js';
import { STORED_VIEWS } from './stored-views.js';
import { WAITING } from './waiting.js';

/**
 * An outbox row's ID is its position, and is drawn anew at the very end of its transaction. So a
 * transaction that saw another's work, or waited for its lock, comes after it.
 *
 * The trigger queues itself again, and so visits a transaction's rows in passes. The first row
 * counts the passes, so that all IDs are drawn in one pass, in order. Pass 1 only moves the trigger
 * behind the other deferred constraints, which may wait. Pass 2 draws the IDs. If queuing fires the
 * trigger at once, SET CONSTRAINTS has made it immediate, so it defers itself and starts again.
 */
const OUTBOX_POSITIONS = `
DROP FUNCTION acklast.place_in_outbox CASCADE;
CREATE FUNCTION acklast.place_in_outbox() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $body$
DECLARE
  first_setting text := 'outbox.first_' || TG_RELID;
  pass_setting text := 'outbox.pass_' || TG_RELID;
  tag text := substr(NEW.heads, 1, 48);
  is_first boolean := coalesce(current_setting(first_setting, true), '') IN ('', tag);
  pass int := coalesce(nullif(current_setting(pass_setting, true), ''), '0')::int + is_first::int;
BEGIN
  IF pg_trigger_depth() > 1 THEN
    SET CONSTRAINTS acklast.place DEFERRED;
    pass := 0;
  END IF;
  PERFORM set_config(pass_setting, pass::text, true), CASE WHEN is_first THEN set_config(first_setting, tag, true) END;
  IF pass < 2 THEN
    UPDATE acklast.outbox SET inbox = inbox WHERE ctid = NEW.ctid;
    IF is_first AND NOT FOUND THEN PERFORM set_config(first_setting, '', true); END IF;
    RETURN NULL;
  END IF;
  -- Nothing waits for this lock. It shows raise_floors a block of IDs that is below all those drawn here.
  IF is_first THEN PERFORM pg_advisory_xact_lock_shared(TG_RELID::int4, (NEW.id >> 10)::int4); END IF;
  UPDATE acklast.outbox SET id = DEFAULT WHERE ctid = NEW.ctid;
  -- Commits that notify wait for each other, so only one at a time does. A relay looks again soon after.
  IF NEW.is_joined AND pg_try_advisory_xact_lock(hashtext('acklast.notify'), NEW.inbox) THEN
    PERFORM pg_notify('acklast_outbox', name) FROM acklast.inboxes WHERE id = NEW.inbox;
  END IF;
  RETURN NULL;
END $body$;
CREATE CONSTRAINT TRIGGER place AFTER INSERT OR UPDATE OF inbox ON acklast.outbox INITIALLY DEFERRED
  FOR EACH ROW EXECUTE FUNCTION acklast.place_in_outbox();

-- A session that has turned triggers off keeps its rows' first IDs, so no floor may rise meanwhile.
CREATE FUNCTION acklast.hold_floors() RETURNS trigger LANGUAGE plpgsql AS $body$
BEGIN
  PERFORM pg_advisory_xact_lock_shared(TG_RELID::int4, 0);
  RETURN NULL;
END $body$;
CREATE TRIGGER hold_floors BEFORE INSERT ON acklast.outbox EXECUTE FUNCTION acklast.hold_floors();
ALTER TABLE acklast.outbox ENABLE REPLICA TRIGGER hold_floors;`;

/**
 * While an old snapshot is open, sent rows stay in the indexes, so every read starts from a floor:
 * an ID that no row of the inbox is or will be below. The routes in `behind` are exceptions, and
 * have floors of their own. Floors move in steps of 1,024, since old versions of their own rows
 * stay too. The table is unlogged, so that it never reaches a server whose sequence may differ.
 * There the first read starts from zero.
 */
const OUTBOX_FLOORS = `
CREATE UNLOGGED TABLE acklast.outbox_floors (
  inbox smallint PRIMARY KEY,
  floor bigint NOT NULL,
  behind jsonb NOT NULL
);

CREATE FUNCTION acklast.floors_of(int2, OUT floor int8, OUT behind jsonb) LANGUAGE plpgsql STABLE AS $body$
BEGIN
  IF NOT pg_is_in_recovery() THEN
    SELECT f.floor, f.behind INTO floor, behind FROM acklast.outbox_floors f WHERE inbox = $1;
  END IF;
  floor := coalesce(floor, 0);
  behind := coalesce(behind, '{}');
END $body$;

-- An inbox's routes that have messages, each with an ID that none of them is below.
CREATE FUNCTION acklast.unsent_routes(int2) RETURNS TABLE (route text, first int8)
LANGUAGE plpgsql STABLE ROWS 2 SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $body$
DECLARE f record := acklast.floors_of($1);
BEGIN
  RETURN QUERY SELECT seen.route COLLATE "default", min(seen.id) FROM (
    (SELECT o.route, o.id FROM acklast.outbox o WHERE o.inbox = $1 AND o.id >= f.floor ORDER BY o.id)
    UNION ALL SELECT oldest.* FROM jsonb_each_text(f.behind) b, LATERAL (
      SELECT o.route, o.id FROM acklast.outbox o
      WHERE o.inbox = $1 AND (o.route, o.id) >= (b.key, b.value::int8) AND o.route <= b.key
      ORDER BY o.route, o.id LIMIT 1
    ) oldest
  ) seen GROUP BY seen.route;
END $body$;

-- Raises this inbox's floors, and those of any other that is a block behind. It reads the sequence, then
-- the locks, then the rows. So a commit that it does not see either holds its lock or draws later.
CREATE FUNCTION acklast.raise_floors(int2) RETURNS void LANGUAGE plpgsql SET jit = off AS $body$
DECLARE
  own record := acklast.floors_of($1);
  mark int8 := (SELECT last_value >> 10 << 10 FROM acklast.outbox_id_seq);
BEGIN
  IF pg_is_in_recovery() OR own.floor >= mark AND own.behind = '{}' THEN RETURN; END IF;
  IF own.floor < mark THEN
    SELECT least(mark, min(objid::int8) << 10) INTO mark FROM pg_locks
    WHERE locktype = 'advisory' AND classid = 'acklast.outbox'::regclass AND objsubid = 2
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database());
  END IF;
  INSERT INTO acklast.outbox_floors
  SELECT i.id, raised.* FROM acklast.inboxes i, acklast.floors_of(i.id) f, LATERAL (
    SELECT greatest(f.floor, mark) AS floor, coalesce(jsonb_object_agg(route, first >> 10 << 10), '{}') AS behind
    FROM acklast.unsent_routes(i.id) WHERE first < greatest(f.floor, mark)
  ) raised
  WHERE (i.id = $1 OR f.floor < mark) AND (raised.floor, raised.behind) <> (f.floor, f.behind) ORDER BY i.id
  ON CONFLICT (inbox) DO UPDATE SET floor = excluded.floor, behind = excluded.behind;
END $body$;`;

/** The server checks, so that a write can be sent together with the COMMIT. */
const EXPECT_ROWS = `
CREATE FUNCTION acklast.expect_rows(name text, expected int8, changed int8) RETURNS void LANGUAGE plpgsql AS $body$
BEGIN
  IF changed IS DISTINCT FROM expected THEN
    RAISE 'a statement wrote % rows of acklast.% in place of %; remove the trigger, rule, policy or partitioning that was added to that table',
      changed, name, expected;
  END IF;
END $body$;`;

export const order: Migration = {
  name: 'inbox/004-order',
  olderCodeRuns: false,
  sql: `
DROP TABLE acklast.relays;
${OUTBOX_POSITIONS}
${OUTBOX_FLOORS}
${EXPECT_ROWS}

-- The name of the destination that a library's inbox or outbox has as its publisher's own.
ALTER TABLE acklast.inboxes ADD sends_to text;

-- The new event ID under which a parked message was retried.
ALTER TABLE acklast.rejections ADD retried_as text COLLATE "C";

${PAUSING}

-- A process that lives keeps its note's time fresh, and its transactions hold the advisory lock.
ALTER TABLE acklast.attempts RENAME started_at TO seen_at;
ALTER TABLE acklast.attempts ADD lock integer NOT NULL DEFAULT -1;

${WAITING}
${LEASING}
${STORED_VIEWS}`,
};
