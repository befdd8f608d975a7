import { concurrency, settle } from './reserve.js';
import { subscribe } from './subscribe.js';

await subscribe(concurrency, async (payload) => void (await settle(payload)));
