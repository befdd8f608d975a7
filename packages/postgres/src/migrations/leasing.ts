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

const DUE = `acklast.pending WHERE inbox = box AND NOT waiting AND run_at BETWEEN oldest AND now()
  AND (holder IS NULL OR lease_ends <= now() AND holder <> ALL (own)) ORDER BY run_at, position LIMIT most`;

const LEASE = `
-- Leases about \`most\` messages to \`taker\`, and returns their positions.
CREATE FUNCTION acklast.lease(box int2, taker text, until timestamptz, own text[], most int, most_bytes int)
  RETURNS int8[] ${BY_INDEX}
AS $body$ DECLARE oldest timestamptz := '-infinity'; lapsed text[]; places int8[]; BEGIN
  -- Leased and deleted rows come first in the index. Noting where they end saves passing them twice.
  SELECT min(run_at), array_agg(holder) FILTER (WHERE holder IS NOT NULL) INTO oldest, lapsed
  FROM (SELECT run_at, holder FROM ${DUE}) due;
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
    SELECT position, order_key, error IS NULL AS is_sound, octet_length(payload) AS bytes
    FROM ${DUE} FOR UPDATE SKIP LOCKED
  ), later AS (
    SELECT behind.position, behind.bytes, bool_and((
      SELECT parked IS NULL FROM acklast.pending WHERE position = behind.position FOR UPDATE SKIP LOCKED
    ) IS TRUE) OVER (PARTITION BY f.position ORDER BY behind.position) AS is_free
    FROM firsts f, LATERAL (
      SELECT position, octet_length(payload) AS bytes FROM acklast.pending
      WHERE inbox = box AND order_key >= f.order_key AND order_key <= f.order_key ORDER BY order_key, position
      OFFSET 1 LIMIT (SELECT most / count(*) - 1 FROM firsts)
    ) behind WHERE f.is_sound AND f.order_key IS NOT NULL
  )
  SELECT array_agg(position) INTO places FROM (
    SELECT position, sum(bytes) OVER (ORDER BY position ROWS UNBOUNDED PRECEDING) AS total FROM (
      SELECT position, bytes FROM firsts UNION ALL SELECT position, bytes FROM later WHERE is_free
    ) wanted
  ) sized WHERE coalesce(total, 0) <= most_bytes;
  UPDATE acklast.pending SET holder = taker, lease_ends = until WHERE position = ANY (places);
  RETURN places;
END $body$;`;

const LEASE_STANDING = `
-- By index from zero: true for a leased row that is \`waiting\`, and null for a lease that is lost.
CREATE FUNCTION acklast.lease_standing(places int8[], holders text[]) RETURNS json ${BY_INDEX}
AS $body$ BEGIN
  -- Nothing waits for these locks. They show whoever takes a lease over which transaction to end.
  PERFORM pg_advisory_xact_lock_shared(hashtext('acklast.lease'), hashtext(own)) FROM unnest(holders) own GROUP BY own;
  -- With this, a handler that cancels its own message does not wait for itself.
  PERFORM set_config('application_name', holders[1], true);
  RETURN (SELECT json_object_agg(n - 1, waiting) FILTER (WHERE waiting IS NOT false)
    FROM unnest(places, holders) WITH ORDINALITY AS v (place, own, n)
    LEFT JOIN acklast.pending ON position = place AND holder = own);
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
CREATE FUNCTION acklast.lock_leases(places int8[], holders text[]) RETURNS tid[] ${BY_INDEX}
AS $body$ DECLARE locked tid[]; BEGIN
  FOR round IN 1..40 LOOP
    locked := ARRAY(SELECT p.ctid FROM unnest(places, holders) AS v (place, own)
      JOIN acklast.pending p ON position = place AND holder = own FOR UPDATE OF p SKIP LOCKED);
    IF cardinality(locked) = cardinality(places) THEN RETURN locked; END IF;
    IF cardinality(places) > (SELECT count(*) FROM unnest(places, holders) AS v (place, own)
      JOIN acklast.pending ON position = place AND holder = own) THEN ${LOST}; END IF;
    PERFORM pg_sleep(0.005);
  END LOOP;
  RAISE lock_not_available USING MESSAGE = '${BEING_CANCELLED}';
END $body$;`;

const SETTLE_LEASES = `
-- Removes leased rows, and gives the applied and the refused their outcomes. It fails if a lease is
-- lost, or a marker has an outcome already.
CREATE FUNCTION acklast.settle_leases(box int2, number int8, places int8[], holders text[],
  applied text[], refused text[], reasons text[], details text[]) RETURNS void ${BY_KEY}
AS $body$ DECLARE locked tid[] := acklast.lock_leases(places, holders); changed int8; one record; BEGIN
  DELETE FROM acklast.pending WHERE ctid = ANY (locked);
  GET DIAGNOSTICS changed = ROW_COUNT;
  PERFORM acklast.expect_rows('pending', cardinality(places), changed);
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
