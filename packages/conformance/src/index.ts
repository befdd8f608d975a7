export type { Harness, Place } from './harness.js';
export { type ConformanceCase, conformanceCases } from './suite.js';
