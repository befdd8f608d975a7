import type { Delivery } from '@acklast/core';
import { sql } from '../database/sql.js';

/** What is kept of a delivery besides its payload, so that it can be checked again as it came. */
export function envelopeOf({ key, trace }: Delivery): string {
  return JSON.stringify({ key, trace });
}

export interface StoredDelivery {
  /** Hex. */
  readonly payload: string | null;
  readonly envelope: string;
}

export const STORED_DELIVERY = sql`encode(payload, 'hex') AS payload, envelope`;

export function deliveryOf({ payload, envelope }: StoredDelivery): Delivery {
  return {
    ...JSON.parse(envelope),
    payload: payload === null ? null : Buffer.from(payload, 'hex'),
  };
}
