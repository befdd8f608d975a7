import { startServer } from '@acklast/servers';
import { expect, onTestFinished, test } from 'vitest';
import { connectDatabase, migrate } from '../../src/index.js';

test('PostgreSQL 13 is refused by name', async () => {
  const server = await startServer('postgres', { version: '13' });
  onTestFinished(() => server.kill());
  const database = connectDatabase({ url: server.url });
  onTestFinished(() => database.close());
  await expect(migrate(database)).rejects.toMatchObject({
    name: 'SettingsError',
    message: 'the server is PostgreSQL 13; use 14 or later',
  });
});
