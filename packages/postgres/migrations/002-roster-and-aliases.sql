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

-- What a producer's own field names and types of event mean. `folded` is `name` in one spelling.
CREATE TABLE acklast.aliases (
  folded text COLLATE "C" PRIMARY KEY,
  name text NOT NULL,
  meaning text NOT NULL
);

-- A message that is no longer parked keeps only its fingerprint and its ID.
CREATE INDEX rejections_discarded ON acklast.rejections (inbox)
  WHERE status = 'discarded' AND reason = 'invalid';

UPDATE acklast.markers m
SET settled_at = now(), reason = 'discarded',
    content = '"sha256:' || encode(sha256(convert_to(m.content, 'UTF8')), 'hex') || '"'
FROM acklast.rejections r
WHERE (m.event_id, m.inbox) = (r.event_id, r.inbox) AND m.settled_at IS NULL
  AND r.reason = 'handler_failed' AND r.status <> 'parked'
  AND NOT EXISTS (SELECT FROM acklast.pending p WHERE (p.event_id, p.inbox) = (m.event_id, m.inbox))
  AND NOT EXISTS (
    SELECT FROM acklast.rejections o
    WHERE (o.event_id, o.inbox) = (m.event_id, m.inbox) AND o.reason = r.reason AND o.status = 'parked'
  );

UPDATE acklast.rejections SET payload = NULL, content = NULL, detail = '', envelope = '{}'
WHERE status <> 'parked';
