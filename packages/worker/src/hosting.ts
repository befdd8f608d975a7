// What a long-running process loads once its flags are parsed.
export { type Host, openHost } from './host.js';
export { Health } from './observe/health.js';
export { Metrics } from './observe/metrics.js';
