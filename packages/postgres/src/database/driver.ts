import type { EventEmitter } from 'node:events';
import { createPgDriverFactory } from '@slonik/pg-driver';
import type { DriverFactory } from 'slonik';

/**
 * slonik 47 never frees the pool slot of a connection that breaks during a query, because closing
 * it rejects with that query's error. A few outages would leave the pool with no slots.
 */
export const driverFactory: DriverFactory = async (options) => {
  const driver = await createPgDriverFactory()(options);
  return {
    async createClient() {
      const client = await driver.createClient();
      const events = client.on('error', () => {
        client.destroy().catch(() => events.emit('destroy'));
      }) as unknown as EventEmitter;
      return client;
    },
  };
};
