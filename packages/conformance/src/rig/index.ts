// For this repository's own fault runs. It is not for users, and changes freely.
export type { Point } from '../worker/protocol.js';
export { TcpProxy } from './proxy.js';
export { WorkerProcess } from './worker-process.js';
