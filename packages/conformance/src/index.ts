export type * from './harness.js';
export { TcpProxy } from './rig/proxy.js';
export { WorkerProcess } from './rig/worker-process.js';
export { type ConformanceCase, conformanceCases } from './suite.js';
export type { Point, WorkerSettings } from './worker/protocol.js';
