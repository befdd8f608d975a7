import { setTimeout as sleep } from 'node:timers/promises';
import type { Deployment } from './deployment.js';
import type { Workload } from './workload.js';

const CALL_EVENTS = 2500;
const TICK_MS = 100;
/** A slowed flow sends half of what it has in this many ticks, and the rest ever more thinly. */
const HALF_TICKS = 20;

/** Sends the workload through every deployment. An `end` is the serial number to stop before. */
export class Traffic {
  readonly #workload: Workload;
  readonly #deployments: readonly Deployment[];

  constructor(workload: Workload, deployments: readonly Deployment[]) {
    this.#workload = workload;
    this.#deployments = deployments;
  }

  /** As fast as the brokers confirm. */
  async sendUpTo(end: number): Promise<void> {
    while (this.#workload.events < end) {
      const messages = this.#workload.next(Math.min(CALL_EVENTS, end - this.#workload.events));
      await Promise.all(this.#deployments.map(({ producer }) => producer.send(messages)));
    }
  }

  /** Sends a third at once, and makes the rest last for as long as `fault` does. */
  async sendAcross(fault: Promise<unknown>, end: number): Promise<void> {
    const sendPart = (parts: number): Promise<void> => {
      const { events } = this.#workload;
      return this.sendUpTo(events + Math.ceil((end - events) / parts));
    };
    let lasting = true;
    const over = fault.finally(() => {
      lasting = false;
    });
    const send = async (): Promise<void> => {
      await sendPart(3);
      for (let tick = 0; lasting; tick++) {
        await Promise.all([sendPart(HALF_TICKS + tick), sleep(TICK_MS)]);
      }
    };
    await Promise.all([over, send()]);
    await this.sendUpTo(end);
  }
}
