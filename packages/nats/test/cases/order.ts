import { waitFor } from '@acklast/servers';
import { nanos } from '@nats-io/transport-node';
import { describe, expect, type TestContext, test } from 'vitest';
import type { NatsDelivery } from '../../src/message.js';
import {
  acknowledge,
  breakage,
  farFrom,
  group,
  numbers,
  subjectOn,
  take,
  texts,
} from '../support.js';

/** Longer than any test, so none passes by waiting for a lease to end. */
const LEASE_MS = 600_000;
const ordered = { ordered: true, leaseMs: LEASE_MS };

export function orderCases(url: string) {
  /** A durable as the first release made it for workers that share. */
  async function plainDurable(t: TestContext, stream = {}, durable = {}) {
    const nats = await subjectOn(url, t);
    await nats.addStream(stream);
    await nats.addDurable({ ack_wait: nanos(LEASE_MS), max_ack_pending: 320_000, ...durable });
    return nats;
  }

  describe.concurrent('order', () => {
    test('one worker reads, and a standby takes over when it stops', async (t) => {
      const nats = await subjectOn(url, t);
      const settings = { ...ordered, prefetch: 500 };
      await nats.send(numbers(800));
      const active = await nats.open(settings);
      const held = await take(active, 500);
      const standby = await nats.open(settings);
      await waitFor(() => nats.database.roles.includes('standby'));
      expect(await standby.backlog()).toBe(800);
      expect((await nats.info()).delivered.consumer_seq).toBe(500);
      await acknowledge(active, held.slice(0, 100));
      await active.close();
      expect(await nats.readUpTo('799', settings, standby)).toEqual(numbers(700, 100));
      expect(nats.warnings).toEqual([]);
    });

    test.for(['limits', 'workqueue', 'interest'])(
      'what a killed worker held comes before anything newer, with retention %s',
      async (retention, t) => {
        const nats = await plainDurable(t, { retention });
        await nats.send(numbers(500));
        await nats.strand(500);
        await nats.send(numbers(500, 500));
        expect(texts(await take(await nats.open(ordered), 1_000))).toEqual(numbers(1_000));
      },
    );

    test('more leftovers than the prefetch, with holes and in any order, are sorted', async (t) => {
      const nats = await plainDurable(t);
      await nats.send(numbers(3_000));
      const stranded = await nats.strand(2_500);
      for (const [index, message] of [...stranded.entries()].reverse()) {
        if (index % 5 === 0) message.respond('+ACK');
        else if (index % 2 === 0) message.respond('-NAK');
      }
      await waitFor(async () => (await nats.info()).num_ack_pending === 2_000);
      const subscription = await nats.open({ ...ordered, prefetch: 300 });
      const seen: string[] = [];
      while (seen.length < 2_500) {
        const deliveries = await subscription.receive(1_000, AbortSignal.timeout(60_000));
        expect(deliveries.length).toBeGreaterThan(0);
        expect(deliveries.length).toBeLessThanOrEqual(300);
        seen.push(...texts(deliveries));
        await acknowledge(subscription, deliveries);
      }
      expect(seen).toEqual(numbers(3_000).filter((_, index) => index >= 2_500 || index % 5));
    });

    test('leftovers of more than 32 MiB come in portions', async (t) => {
      const nats = await plainDurable(t);
      await nats.send(numbers(40).map((number) => number.padEnd(1_000_000)));
      await nats.strand(40);
      const subscription = await nats.open(ordered);
      const first = await subscription.receive(100, AbortSignal.timeout(60_000));
      expect(first).toHaveLength(33);
      await acknowledge(subscription, first);
      const all = [...first, ...(await take(subscription, 7))];
      expect(texts(all).map((text) => text.trim())).toEqual(numbers(40));
    });

    test("a frozen worker's open pull is waited out, with what it takes meanwhile", async (t) => {
      const nats = await plainDurable(t);
      await nats.send(numbers(50));
      await nats.strand(50, { batch: 1_000, expires: nanos(2_000) });
      const subscription = await nats.open(ordered);
      await nats.send(numbers(50, 50));
      expect(await nats.readUpTo('99', ordered, subscription)).toEqual(numbers(100));
    });

    test('a delivery that goes astray stops the newer ones until it is found', async (t) => {
      const nats = await plainDurable(t);
      const settings = { ...ordered, prefetch: 10 };
      await nats.send(numbers(30));
      const subscription = await nats.open(settings);
      const held = await take(subscription, 10);
      await nats.strand(5);
      await acknowledge(subscription, held);
      await expect(take(subscription, 1)).rejects.toThrow('lost or repeated a delivery');
      await subscription.close();
      expect(await nats.readUpTo('29', settings)).toEqual(numbers(20, 10));
    });

    test('a message that is in hand may come again, and is handed out once', async (t) => {
      const nats = await plainDurable(t);
      await nats.send(numbers(3));
      const [stale] = await nats.strand(1);
      const subscription = await nats.open(ordered);
      const held = await take(subscription, 3);
      stale?.respond('-NAK');
      await waitFor(async () => (await nats.info()).delivered.consumer_seq === 5);
      await nats.send(['3']);
      held.push(...(await take(subscription, 1)));
      expect(texts(held)).toEqual(numbers(4));
      await acknowledge(subscription, held);
      await waitFor(async () => (await subscription.backlog()) === 0);
    });

    test('a message whose acknowledgement was lost makes the worker start again', async (t) => {
      const nats = await plainDurable(t);
      await nats.send(numbers(3));
      const [stale] = await nats.strand(1);
      const subscription = await nats.open(ordered);
      const [first] = (await take(subscription, 3)) as [NatsDelivery];
      Object.assign(first, { ackSubject: first.ackSubject.replace(group, 'nobody') });
      await acknowledge(subscription, [first]);
      stale?.respond('-NAK');
      expect((await breakage(subscription)).message).toContain('lost or repeated a delivery');
    });
  });

  describe.concurrent('a takeover that outlasts the lease', () => {
    const leaseMs = 3_000;

    // One message for each round trip of 50 ms makes 80 take longer than the lease.
    test.for([
      { leftovers: 80, prefetch: 100, deliveries: 2 },
      { leftovers: 81, prefetch: 80, deliveries: 3 },
    ])('is sent nothing more than it asks for: %j', async (sizes, t) => {
      const { leftovers, prefetch, deliveries } = sizes;
      const nats = await plainDurable(t);
      await nats.send(numbers(leftovers));
      await nats.strand(leftovers);
      await nats.manager.consumers.update(nats.name, group, {
        ack_wait: nanos(leaseMs),
        max_batch: 1,
      });
      const far = await farFrom(url, 50, t);
      const subscription = await nats.open({ url: far, ordered: true, prefetch });
      const first = await take(subscription, 80);
      await acknowledge(subscription, first.slice(0, 2));
      await nats.send(['new']);
      const rest = await take(subscription, leftovers - 79);
      expect(texts([...first, ...rest])).toEqual([...numbers(leftovers), 'new']);
      expect((await nats.info()).delivered.consumer_seq).toBe(leftovers * deliveries + 1);
    });

    async function withPortionsWaiting(t: TestContext, ackWaitMs: number) {
      const nats = await plainDurable(t, {}, { ack_wait: nanos(ackWaitMs) });
      await nats.send(numbers(30));
      await nats.strand(30);
      const subscription = await nats.open({ ordered: true, prefetch: 10 });
      await take(subscription, 10);
      return { nats, subscription };
    }

    test('keeps the portions that wait their turn', async (t) => {
      const { nats } = await withPortionsWaiting(t, leaseMs);
      await nats.outlast(leaseMs + 2_000);
      await nats.send(['new']);
      const [offered] = await nats.strand(1);
      expect(offered?.string()).toBe('new');
    });

    test('gives them back at a clean stop', async (t) => {
      const { nats, subscription } = await withPortionsWaiting(t, LEASE_MS);
      await subscription.close();
      expect(texts(await take(await nats.open(), 30)).sort()).toEqual(numbers(30).sort());
    });
  });
}
