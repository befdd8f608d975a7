// Counts page views from JetStream, thousands to a statement.
import { createInbox } from 'acklast';
import { natsSource } from 'acklast/nats';
import pg from 'pg';
import { z } from 'zod';

const { DATABASE_URL, NATS_URL: url = '', SOURCE = 'page-views' } = process.env;
const pool = new pg.Pool({ connectionString: DATABASE_URL });

const inbox = createInbox({
  name: 'page-views',
  pool,
  source: natsSource({ url, name: SOURCE }),
  schema: z.object({ id: z.string(), page: z.string() }),
  id: (view) => view.id,
  async handleBatch(views, tx) {
    await tx.query(
      `INSERT INTO page_views AS old
       SELECT page, count(*) FROM unnest($1::text[]) AS page GROUP BY page ORDER BY page
       ON CONFLICT (page) DO UPDATE SET views = old.views + excluded.views`,
      [views.map((view) => view.page)],
    );
  },
});

process.once('SIGTERM', inbox.stop);
await inbox.run();
await pool.end();
