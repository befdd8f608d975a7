import { setTimeout as sleep } from 'node:timers/promises';
import { type OutgoingMessage, PartlyConfirmedError, type SourceSettings } from '@acklast/core';
import { waitFor } from '@acklast/servers';
import { expect, onTestFinished } from 'vitest';
import { kafkaPublisher } from '../../src/index.js';
import { numbered, subscribe, text } from '../support.js';

const KEYS = numbered(24, 'key');

/** A publisher that sends what was not confirmed again until it is, as the outbox's relay does. */
export function stubbornPublisher(settings: SourceSettings) {
  const publisher = kafkaPublisher(settings);
  onTestFinished(() => publisher.close());
  return async (messages: readonly OutgoingMessage[]): Promise<void> => {
    let left = messages;
    const attempt = () =>
      publisher.publish(left).then(
        () => true,
        (error) => {
          if (error instanceof PartlyConfirmedError) left = error.unconfirmed;
          return false;
        },
      );
    await waitFor(attempt, { timeoutMs: 120_000, what: 'a publish to be confirmed' });
  };
}

/** Sends numbered rounds over many keys through one subscription, which must never break. */
export async function startTraffic(settings: SourceSettings) {
  const send = stubbornPublisher(settings);
  await send([]);
  const { subscription, acknowledge } = await subscribe(settings);
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  /** Each key's rounds, in the order that they first came. */
  const seen = new Map(KEYS.map((key) => [key, new Set<string | null>()]));
  let rounds = 0;
  let sending = true;
  let failure: unknown;

  async function produce() {
    for (; sending && !stop.signal.aborted; rounds++) {
      await send(KEYS.map((key) => ({ key, payload: `m${rounds}` })));
      await sleep(50);
    }
  }

  async function consume() {
    while (!stop.signal.aborted) {
      const deliveries = await subscription.receive(1000, stop.signal);
      for (const delivery of deliveries) seen.get(delivery.key ?? '')?.add(text(delivery));
      if (deliveries.length > 0) await acknowledge(deliveries);
    }
  }

  const [produced] = [produce(), consume()].map((run) => run.catch((error) => (failure = error)));

  function received(count: number) {
    return waitFor(
      () => {
        if (failure) throw failure;
        return [...seen.values()].every(({ size }) => size >= count);
      },
      { timeoutMs: 90_000, what: 'every key to get through' },
    );
  }

  return {
    /** Resolves once a round that is not yet sent has come through. */
    flows: () => received(rounds + 2),
    async finish() {
      sending = false;
      await produced;
      await received(rounds);
      for (const got of seen.values()) expect([...got]).toEqual(numbered(rounds));
      await waitFor(async () => (await subscription.backlog().catch(() => undefined)) === 0);
    },
  };
}
