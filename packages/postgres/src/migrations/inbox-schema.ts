import type { Schema } from '../database/schema.js';
import { inboxTables } from './001-inbox.js';
import { roster } from './002-roster.js';
import { eraseDiscarded } from './003-erase.js';
export const INBOX_SCHEMA: Schema = [
  {
    name: 'inbox',
    migrations: [inboxTables, roster, eraseDiscarded],
    sequences: {
      inboxes_id_seq: 'SELECT max(id) FROM acklast.inboxes',
      pending_position_seq: 'SELECT max(position) FROM acklast.pending',
      rejections_id_seq: 'SELECT max(id) FROM acklast.rejections',
      outbox_id_seq:
        'SELECT max((SELECT max(id) FROM acklast.outbox WHERE inbox = i.id)) FROM acklast.inboxes i',
    },
  },
];
