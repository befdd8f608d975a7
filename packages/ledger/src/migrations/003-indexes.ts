import type { Migration } from '@acklast/postgres';

export const indexes: Migration = {
  name: 'ledger/003-indexes',
  olderCodeRuns: true,
  sql: [
    // A build that was cut short leaves an index that is never used.
    'DROP INDEX CONCURRENTLY IF EXISTS acklast.journal_by_time',
    'CREATE INDEX CONCURRENTLY journal_by_time ON acklast.journal (written_at, id)',
  ],
};
