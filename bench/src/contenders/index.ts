import { idLedger, type Ledger, libraryLedger, packageLedger, peerLedger } from '../ledgers.js';
import { acklast } from './acklast.js';
import type { Contender } from './contender.js';
import { node, repoPath } from './process.js';
import { springContender } from './spring.js';

function peer(title: string, file: string, ledger: Ledger, ...args: string[]): Contender {
  return {
    title,
    ledger,
    supports: (_broker, workload) => workload.bare,
    async start({ broker, source, group, databaseUrl, settings }) {
      const assignment = JSON.stringify({ broker, source, group, databaseUrl, settings });
      return node([repoPath(`bench/dist/peers/${file}.js`), ...args], { ASSIGNMENT: assignment });
    },
  };
}

export const CONTENDERS = {
  acklast,
  'spring-record': springContender('Spring, a transaction per record', 'record'),
  'spring-batch': springContender('Spring, a transaction per poll', 'batch'),
  'per-message': peer('TypeScript, a transaction per message', 'per-message', peerLedger),
  limit: peer('The limit: only a bulk insert of IDs', 'limit', idLedger),
  'library-message': peer('acklast library, handle', 'library', libraryLedger, 'handle'),
  'library-batch': peer('acklast library, handleBatch', 'library', libraryLedger, 'handleBatch'),
  'outbox-package': peer('pg-transactional-outbox', 'outbox-package', packageLedger),
} satisfies Record<string, Contender>;

export type ContenderName = keyof typeof CONTENDERS;
