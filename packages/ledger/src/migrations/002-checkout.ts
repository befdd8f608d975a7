import type { Migration } from '@acklast/postgres';
import { JOURNAL_FUNCTIONS } from './journal-functions.js';

export const checkout: Migration = {
  name: 'ledger/002-checkout',
  olderCodeRuns: false,
  sql: `
-- What a producer's own field names and types of event mean. \`folded\` is \`name\` in one spelling.
CREATE TABLE acklast.aliases (
  folded text COLLATE "C" PRIMARY KEY,
  name text NOT NULL,
  meaning text NOT NULL
);

-- \`counted_at\` is when the latest count, or dated import that changed the row, was taken.
ALTER TABLE acklast.balances ADD floor integer NOT NULL DEFAULT 0, ADD counted_at timestamptz;

CREATE OR REPLACE VIEW acklast.stock AS
SELECT sku, location, on_hand, held, on_hand - held AS available, version, floor FROM acklast.balances;

-- A movement in the journal may go on with its event's ref and note.
CREATE OR REPLACE VIEW acklast.movements AS
SELECT (e ->> 0) COLLATE "C" AS sku, (e ->> 1) COLLATE "C" AS location,
       (m ->> 0) COLLATE "C" AS event_id, (m ->> 1) COLLATE "C" AS kind,
       (m -> 2)::bigint AS on_hand, (m -> 3)::bigint AS held, page / 1024 AS batch, written_at,
       m ->> 4 AS ref, m ->> 5 AS note
FROM (
  SELECT page, written_at, e, jsonb_array_elements(e -> 6) AS m
  FROM (SELECT id AS page, written_at, jsonb_array_elements(entries::jsonb) AS e FROM acklast.journal) j
) j;

-- A pruned hold that a late event has changed has an empty event ID, and no time of placing.
CREATE VIEW acklast.hold_lines AS
SELECT hold_id, nullif(event_id, '') AS event_id,
       CASE WHEN state = 'open' AND deadline <= now() THEN 'expired' ELSE state END AS state,
       CASE WHEN event_id IS DISTINCT FROM '' THEN placed_at END AS placed_at, deadline AS expires_at, sku COLLATE "C",
       CASE WHEN sku IS NOT NULL THEN coalesce(location, 'default') END COLLATE "C" AS location, units
FROM acklast.holds LEFT JOIN json_to_recordset(lines::json) AS line (sku text, location text, units int8) ON true
WHERE state <> 'unseen';

-- \`life\` lists, with commas between, [event ID, batch] for each event on the hold and for its expiry.
ALTER TABLE acklast.holds ADD changed_at timestamptz, ADD life text;

-- What pruning leaves. Its one row says how far back it has been told to go, and the last page that went.
CREATE TABLE acklast.horizon (
  one boolean PRIMARY KEY DEFAULT true CHECK (one),
  before timestamptz NOT NULL,
  page bigint
);

-- The sums of each stock row's pruned movements, and when the last of them moved on hand.
CREATE TABLE acklast.openings (
  on_hand bigint NOT NULL,
  held bigint NOT NULL,
  version bigint NOT NULL,
  moved_at timestamptz,
  sku text COLLATE "C" NOT NULL,
  location text COLLATE "C" NOT NULL,
  PRIMARY KEY (sku, location)
) WITH (fillfactor = 70);

-- All that a late event needs of a pruned hold. A row in \`holds\` is newer than this one.
CREATE TABLE acklast.closed_holds (
  key uuid PRIMARY KEY,
  was_placed boolean NOT NULL,
  state text NOT NULL,
  -- Only if it expired, since a late confirm takes them.
  lines text
);
${JOURNAL_FUNCTIONS}`,
};
