import { startServer } from '@acklast/servers';
import { expect, onTestFinished, test } from 'vitest';
import { connectDatabase } from '../../src/database/connection/connect.js';
import { migrate } from '../../src/database/migrate.js';
import { INBOX_SCHEMA } from '../../src/migrations/inbox-schema.js';

test('PostgreSQL 13 is refused by name', async () => {
  const server = await startServer('postgres', { version: '13' });
  onTestFinished(() => server.kill());
  const database = connectDatabase({ url: server.url });
  onTestFinished(() => database.close());
  await expect(migrate(database, INBOX_SCHEMA)).rejects.toMatchObject({
    name: 'SettingsError',
    message: 'the server is PostgreSQL 13; use 14 or later',
  });
});
