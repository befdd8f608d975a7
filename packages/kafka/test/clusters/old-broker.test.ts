import { startServer } from '@acklast/servers';
import { expect, onTestFinished, test } from 'vitest';
import { publish, subscribe } from '../support.js';

test('Kafka 3.0 is refused by name', async () => {
  const server = await startServer('kafka', { version: '3.0.2' });
  onTestFinished(() => server.kill());
  const topic = { url: server.url, name: 'orders' };
  for (const attempt of [() => subscribe(topic), () => publish(topic, ['hello'])]) {
    await expect(attempt()).rejects.toMatchObject({
      name: 'SettingsError',
      message: expect.stringMatching(/too old.*Fetch.*Kafka 3\.1 or later/),
    });
  }
});
