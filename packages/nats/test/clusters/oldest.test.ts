import { oldestVersions, startServer } from '@acklast/servers';
import { afterAll } from 'vitest';
import { orderCases } from '../cases/order.js';
import { lostDurableCases, powerCutCases } from '../cases/position.js';

const version = oldestVersions.nats;
const server = await startServer('nats', { version });
afterAll(() => server.kill());

orderCases(server.url);
lostDurableCases(server.url);
powerCutCases(version);
