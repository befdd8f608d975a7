import type { Migration } from '../database/schema.js';
import { MARKER_FUNCTIONS } from './marker-functions.js';

export const fleet: Migration = {
  name: 'inbox/002-fleet',
  olderCodeRuns: false,
  sql: `
ALTER TABLE acklast.migrations ADD IF NOT EXISTS older_code_runs boolean;

-- A pruned marker has a digest for its content, and no batch, detail or ref.
ALTER TABLE acklast.markers ADD ref text COLLATE "C", ALTER batch DROP NOT NULL,
  SET (autovacuum_vacuum_scale_factor = 0.02);
CREATE OR REPLACE VIEW acklast.events AS
SELECT m.event_id, CASE WHEN m.reason IS NULL THEN 'applied' ELSE 'refused' END AS outcome,
       m.reason, m.settled_at, i.name AS inbox,
       CASE WHEN NOT starts_with(m.content, '#') THEN m.content::json END AS content,
       m.detail::json AS detail, m.ref
FROM acklast.markers m JOIN acklast.inboxes i ON i.id = m.inbox
WHERE m.settled_at IS NOT NULL;
${MARKER_FUNCTIONS}

-- What the workers of one database know of each other. A name can be longer than an index entry may
-- be, so its digest is the key.

-- Which worker is the active one on a source, and which inbox reads it.
CREATE TABLE acklast.leases (
  digest bytea PRIMARY KEY,
  name text NOT NULL,
  holder text NOT NULL,
  expires_at timestamptz NOT NULL
) WITH (fillfactor = 20);

-- What an adapter must still know when its broker has forgotten, such as where a group began.
CREATE TABLE acklast.notes (
  digest bytea PRIMARY KEY,
  name text NOT NULL,
  note text NOT NULL
);

-- A process has a row for each of its sources, or one with none. The last row of a source stays when
-- its process has ended, to say that nobody reads it.
CREATE TABLE acklast.processes (
  id uuid PRIMARY KEY,
  inbox smallint NOT NULL,
  kind text NOT NULL,
  source text,
  host text NOT NULL,
  pid integer NOT NULL,
  version text NOT NULL,
  -- It is not meant to last, as when it was told to end when idle.
  is_one_off boolean NOT NULL,
  state text NOT NULL CHECK (state IN ('running', 'stopped', 'finished')),
  role text NOT NULL,
  role_since timestamptz NOT NULL DEFAULT now(),
  lag bigint,
  lag_since timestamptz,
  waiting_on text,
  waiting_since timestamptz,
  blocked_on text COLLATE "C",
  last_commit_at timestamptz,
  started_at timestamptz NOT NULL DEFAULT now(),
  seen_at timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 20);

-- What a broker skipped or lost, until an operator dismisses it.
CREATE TABLE acklast.gaps (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  inbox smallint NOT NULL,
  digest bytea NOT NULL,
  source text NOT NULL,
  message text NOT NULL,
  details text NOT NULL,
  reported_at timestamptz NOT NULL DEFAULT now(),
  UNIQUE (inbox, digest)
);

-- Work from before this time is not expected to be done.
ALTER TABLE acklast.inboxes ADD retired_at timestamptz;

-- \`route\` is JSON, or empty for the publisher's own destination. A head may end with headers.
-- A joined row was written in a caller's transaction, at any time before its commit.
ALTER TABLE acklast.outbox ADD route text COLLATE "C" NOT NULL DEFAULT '',
  ADD is_joined boolean NOT NULL DEFAULT false;
CREATE INDEX outbox_by_route ON acklast.outbox (inbox, route, id);

-- Gives a joined row its place when its transaction commits, so that a key's order is that of the
-- commits. \`outbox.keys\` has a bit for each key's hash, and all are locked at once, in order.
CREATE FUNCTION acklast.place_in_outbox() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $body$
DECLARE keys int8 := nullif(current_setting('outbox.keys', true), '');
BEGIN
  IF keys IS NOT NULL THEN
    PERFORM pg_advisory_xact_lock(hashtext('outbox.keys'), n) FROM generate_series(0, 63) n WHERE keys >> n & 1 = 1;
    PERFORM set_config('outbox.keys', '', true);
  END IF;
  UPDATE acklast.outbox SET id = DEFAULT WHERE ctid = NEW.ctid;
  -- Commits that notify wait for each other, so only one at a time does. A relay looks again soon after.
  IF pg_try_advisory_xact_lock(hashtext('acklast.notify'), NEW.inbox) THEN
    PERFORM pg_notify('acklast_outbox', name) FROM acklast.inboxes WHERE id = NEW.inbox;
  END IF;
  RETURN NULL;
END $body$;
CREATE CONSTRAINT TRIGGER place AFTER INSERT ON acklast.outbox INITIALLY DEFERRED
  FOR EACH ROW WHEN (NEW.is_joined) EXECUTE FUNCTION acklast.place_in_outbox();

CREATE TABLE acklast.route_faults (
  inbox smallint NOT NULL,
  route text COLLATE "C" NOT NULL,
  error text NOT NULL,
  since timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (inbox, route)
);`,
};
