import type { Migration } from '../database/schema.js';
export const roster: Migration = {
  name: 'inbox/002-roster',
  olderCodeRuns: false,
  sql: `
ALTER TABLE acklast.migrations ADD IF NOT EXISTS older_code_runs boolean;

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
);`,
};
