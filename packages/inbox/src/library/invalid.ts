import type { ParkReason } from '@acklast/core';

/** A message failed the schema or a limit. From `receive`, nothing was stored; from a hook, it is parked at once. */
export class InvalidMessageError extends Error {
  override readonly name = 'InvalidMessageError';
  readonly reason: ParkReason;

  constructor(reason: ParkReason, detail: string) {
    super(detail);
    this.reason = reason;
  }
}
