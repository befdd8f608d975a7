import type { Migration } from '@acklast/postgres';
export const aliases: Migration = {
  name: 'ledger/002-aliases',
  olderCodeRuns: true,
  sql: `
-- What a producer's own field names and types of event mean. \`folded\` is \`name\` in one spelling.
CREATE TABLE acklast.aliases (
  folded text COLLATE "C" PRIMARY KEY,
  name text NOT NULL,
  meaning text NOT NULL
);`,
};
