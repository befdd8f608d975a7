import { sqlState, TLS_FAILURE } from '../faults.js';
import type { Host } from './hosts.js';
import { type OwnPool, ownPool } from './own-pool.js';

export interface HostPool extends Pick<OwnPool, 'withConnection' | 'close'> {
  readonly label: string;
}

/** A host's connections. Each new one is tried over the host's transports in turn. */
export function hostPool({ label, routes }: Host, max: number): HostPool {
  const pools = routes.map((route) => ownPool(route, max));
  return {
    label,
    async withConnection(work) {
      const open = pools.find((pool) => pool.reuses());
      const errors: unknown[] = [];
      for (const pool of new Set(open ? [open, ...pools] : pools)) {
        let connected = false;
        try {
          return await pool.withConnection((connection, role) => {
            connected = true;
            return work(connection, role);
          });
        } catch (error) {
          if (connected) throw error;
          if (isAway(error)) throw explained(error);
          errors.push(error);
        }
      }
      // What the server said tells more than a failed handshake.
      throw errors.find(sqlState) ?? errors.at(-1);
    },
    async close() {
      await Promise.allSettled(pools.map((pool) => pool.close()));
    },
  };
}

/** pg's own words do not say what timed out. */
function explained(error: unknown): unknown {
  const timedOut = error instanceof Error && error.message === 'timeout expired';
  return timedOut ? new Error('no answer to a new connection within connect_timeout') : error;
}

/**
 * Whether the failure says nothing of the transport. After one of these, a server that wants TLS
 * could be back in time to refuse plain text, and an outage would pass for a wrong setting.
 */
function isAway(error: unknown): boolean {
  const state = sqlState(error);
  if (state) return !/^(28|08P01)/.test(state);
  const { code, message } = error as NodeJS.ErrnoException;
  return !/support SSL|establishing an SSL/.test(message) && !TLS_FAILURE.test(code ?? '');
}
