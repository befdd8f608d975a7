// Leases on the messages that wait in `pending`. A lease on a key's first message covers the key.
import { BY_KEY } from './marker-functions.js';

/**
 * A lease changes no indexed column, and each page has room for a second version of its rows, so it
 * seldom writes an index entry. Its columns come last, so that the WAL need not repeat the payload.
 */
const COLUMNS = `
ALTER TABLE acklast.pending RENAME holder TO last_holder;
ALTER TABLE acklast.pending ADD holder text, ADD lease_ends timestamptz, SET (fillfactor = 45);
UPDATE acklast.pending SET holder = last_holder, lease_ends = run_at, run_at = least(run_at, now()) WHERE processing;
ALTER TABLE acklast.pending DROP processing, DROP last_holder, DROP claims, DROP crashes;`;

/** These plans are kept, and may have been made while the table was small. */
const BY_INDEX = `LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off
  SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off`;

const LEASE = `
-- Leases about \`most\` messages to \`taker\`, and returns their positions. Leases go through a backlog in
-- passes, so that each need not step over all the leased and deleted rows that come first in the index.
-- \`pass\` is the range of \`run_at\` that a pass has yet to cover. It is null before a pass, and after it.
CREATE FUNCTION acklast.lease(box int2, taker text, until timestamptz, own text[], most int, most_bytes int,
  INOUT pass timestamptz[], OUT places int8[]) ${BY_INDEX}
AS $body$ DECLARE is_new boolean := pass IS NULL; lapsed text[]; locked tid[]; BEGIN
  IF is_new THEN
    SELECT ARRAY[min(run_at), now()], array_agg(holder) FILTER (WHERE holder IS NOT NULL) INTO pass, lapsed FROM (
      SELECT run_at, holder FROM acklast.pending WHERE inbox = box AND NOT waiting AND run_at <= now()
        AND (holder IS NULL OR lease_ends <= now() AND holder <> ALL (own)) ORDER BY run_at, position LIMIT most
    ) due;
  END IF;
  -- A frozen worker may have its rows locked, so the transactions that have these leases are ended.
  IF lapsed IS NOT NULL THEN
    PERFORM pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE usename = current_user AND datname = current_database() AND pid = ANY (ARRAY(
      SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND classid = hashtext('acklast.lease')::oid
        AND objid IN (SELECT hashtext(one)::oid FROM unnest(lapsed) one)));
  END IF;
  -- A key's first message is leased alone if it has failed, since it may well fail again. Otherwise the
  -- messages behind it come too, up to the first that is parked or being cancelled.
  WITH firsts AS (
    SELECT ctid AS address, position, order_key, run_at, error IS NULL AS is_sound, octet_length(payload) AS bytes
    FROM acklast.pending WHERE inbox = box AND NOT waiting AND run_at BETWEEN pass[1] AND pass[2]
      AND (holder IS NULL OR is_new AND lease_ends <= now() AND holder <> ALL (own))
    ORDER BY run_at, position LIMIT most FOR UPDATE SKIP LOCKED
  ), later AS (
    SELECT free.address, behind.*, bool_and(free.address IS NOT NULL) OVER (PARTITION BY f.position ORDER BY behind.position) AS is_free
    FROM firsts f CROSS JOIN LATERAL (
      SELECT position, octet_length(payload) AS bytes FROM acklast.pending
      WHERE inbox = box AND order_key >= f.order_key AND order_key <= f.order_key ORDER BY order_key, position
      OFFSET 1 LIMIT (SELECT most / count(*) - 1 FROM firsts)
    ) behind LEFT JOIN LATERAL (
      SELECT CASE WHEN parked IS NULL THEN ctid END AS address FROM acklast.pending
      WHERE position = behind.position FOR UPDATE SKIP LOCKED
    ) free ON true WHERE f.is_sound AND f.order_key IS NOT NULL
  )
  -- The pass goes on only after a full lease that has left nothing behind.
  SELECT array_agg(position), array_agg(address),
         CASE WHEN count(run_at) = most AND lapsed IS NULL THEN ARRAY[max(run_at), pass[2]] END
  INTO places, locked, pass FROM (
    SELECT *, sum(bytes) OVER (ORDER BY position ROWS UNBOUNDED PRECEDING) AS total FROM (
      SELECT address, position, bytes, run_at FROM firsts UNION ALL SELECT address, position, bytes, null FROM later WHERE is_free
    ) wanted
  ) sized WHERE coalesce(total, 0) <= most_bytes;
  UPDATE acklast.pending SET holder = taker, lease_ends = until WHERE ctid = ANY (locked);
END $body$;`;

/** The rows that are still leased, of those in `leases`: an object with each holder's positions. */
const HELD = `json_each_text(leases) AS v (own, places)
  JOIN acklast.pending p ON position = ANY (places::int8[]) AND holder = own`;

const LEASE_STANDING = `
-- For each holder, the positions that it still has, and those of them that are \`waiting\`.
CREATE FUNCTION acklast.lease_standing(leases json) RETURNS json ${BY_INDEX}
AS $body$ DECLARE holders text[] := ARRAY(SELECT json_object_keys(leases)); BEGIN
  -- Nothing waits for these locks. They show whoever takes a lease over which transaction to end.
  PERFORM pg_advisory_xact_lock_shared(hashtext('acklast.lease'), hashtext(own)) FROM unnest(holders) own;
  -- With this, a handler that cancels its own message does not wait for itself.
  PERFORM set_config('application_name', holders[1], true);
  RETURN (SELECT json_object_agg(own, (
      SELECT json_build_array(array_agg(position), array_agg(position) FILTER (WHERE waiting))
      FROM acklast.pending WHERE position = ANY (places::int8[]) AND holder = own))
    FROM json_each_text(leases) AS v (own, places));
END $body$;`;

/** Only a cancel keeps a leased row locked for long. */
export const BEING_CANCELLED =
  'a stored message waits for an open transaction that is cancelling it';
/** Like a collision of markers, this makes the worker read again and retry. */
const LOST = `RAISE unique_violation USING MESSAGE = 'a message has been cancelled, or taken over by someone else'`;

/**
 * A transaction that is cancelling one of the rows may be waiting for a row that the handler has
 * locked. So this never joins a lock's queue, or a deadlock check could end that transaction.
 */
const LOCK_LEASES = `
-- Locks leased rows, and returns their addresses. It fails if a lease is lost.
CREATE FUNCTION acklast.lock_leases(leases json, expected int) RETURNS tid[] ${BY_INDEX}
AS $body$ DECLARE locked tid[]; BEGIN
  FOR round IN 1..40 LOOP
    locked := ARRAY(SELECT p.ctid FROM ${HELD} FOR UPDATE OF p SKIP LOCKED);
    IF cardinality(locked) = expected THEN RETURN locked; END IF;
    IF expected > (SELECT count(*) FROM ${HELD}) THEN ${LOST}; END IF;
    PERFORM pg_sleep(0.005);
  END LOOP;
  RAISE lock_not_available USING MESSAGE = '${BEING_CANCELLED}';
END $body$;`;

const SETTLE_LEASES = `
-- Removes leased rows, and gives the applied and the refused their outcomes. It fails if a lease is
-- lost, or a marker has an outcome already.
CREATE FUNCTION acklast.settle_leases(box int2, number int8, leases json, expected int,
  applied text[], refused text[], reasons text[], details text[]) RETURNS void ${BY_KEY}
AS $body$ DECLARE locked tid[] := acklast.lock_leases(leases, expected); changed int8; one record; BEGIN
  DELETE FROM acklast.pending WHERE ctid = ANY (locked);
  GET DIAGNOSTICS changed = ROW_COUNT;
  PERFORM acklast.expect_rows('pending', expected, changed);
  -- Citus 14 crashes on an array's subscript in the SET of an UPDATE.
  FOR one IN SELECT * FROM unnest(refused, reasons, details) AS v (id, reason, detail) LOOP
    UPDATE acklast.markers SET settled_at = statement_timestamp(), batch = number, reason = one.reason, detail = one.detail
    WHERE event_id = one.id AND inbox = box AND settled_at IS NULL;
    IF NOT FOUND THEN ${LOST}; END IF;
  END LOOP;
  UPDATE acklast.markers SET settled_at = statement_timestamp(), batch = number
  WHERE event_id = ANY (applied) AND inbox = box AND settled_at IS NULL;
  GET DIAGNOSTICS changed = ROW_COUNT;
  IF changed < cardinality(applied) THEN ${LOST}; END IF;
END $body$;`;

export const LEASING = [COLUMNS, LEASE, LEASE_STANDING, LOCK_LEASES, SETTLE_LEASES].join('\n');
