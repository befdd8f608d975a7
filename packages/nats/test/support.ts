import { once } from 'node:events';
import { type AddressInfo, createConnection, createServer } from 'node:net';
import {
  type Delivery,
  type Role,
  type Roster,
  SettingsError,
  type Settled,
  type Source,
  type SourceSettings,
  type Subscription,
} from '@acklast/core';
import { service, uniqueName, waitFor } from '@acklast/servers';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect, createInbox, type Msg, nanos } from '@nats-io/transport-node';
import { expect, type TestContext } from 'vitest';
import { natsPublisher, natsSource } from '../src/index.js';

export const group = 'workers';

export const numbers = (count: number, first = 0) =>
  Array.from({ length: count }, (_, index) => String(first + index));

export const texts = (deliveries: readonly Delivery[]) =>
  deliveries.map(({ payload }) => Buffer.from(payload ?? []).toString());

export const acknowledge = (subscription: Subscription, deliveries: readonly Delivery[]) =>
  subscription.acknowledge({ deliveries } as Settled);

export async function take(subscription: Subscription, count: number) {
  const signal = AbortSignal.timeout(60_000);
  let taken: Delivery[] = [];
  while (taken.length < count) {
    signal.throwIfAborted();
    taken = taken.concat(await subscription.receive(count - taken.length, signal));
  }
  return taken;
}

/** The error that breaks the subscription. */
export async function breakage(subscription: Subscription) {
  const signal = AbortSignal.timeout(60_000);
  try {
    while (!signal.aborted) await subscription.receive(1_000, signal);
  } catch (error) {
    return error as Error;
  }
  throw new Error('the subscription did not break');
}

/** As the consume loop does: anything but a SettingsError is tried again. */
export const retry = <T>(attempt: () => Promise<T>) =>
  waitFor(
    () =>
      attempt().catch((error) => {
        if (error instanceof SettingsError) throw error;
      }),
    { timeoutMs: 120_000, what: String(attempt) },
  );

export const refusal = (text: string) => ({
  name: 'SettingsError',
  message: expect.stringContaining(text),
});

/** A URL by which all that is sent reaches the server `ms` late. */
export async function farFrom(url: string, ms: number, { onTestFinished }: TestContext) {
  const { hostname, port } = new URL(url);
  const proxy = createServer({ noDelay: true }, (near) => {
    const far = createConnection({ host: hostname, port: Number(port), noDelay: true });
    far.on('error', () => near.destroy()).pipe(near);
    near.on('error', () => undefined).on('close', () => setTimeout(() => far.destroy(), ms));
    near.on('data', (data) => setTimeout(() => far.write(data), ms));
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void proxy.close());
  await once(proxy, 'listening');
  return `nats://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
}

/** What the workers of one database share. */
export class Database {
  readonly turns = new Map<string, Roster>();
  readonly claims: string[] = [];
  readonly roles: Role[] = [];
  #notes = new Map<string, string>();

  roster(): Roster {
    const roster: Roster = {
      claim: async (place) => void this.claims.push(place),
      takeTurn: async (name) => {
        if (!this.turns.has(name)) this.turns.set(name, roster);
        return this.turns.get(name) === roster;
      },
      endTurn: async (name) => void this.turns.delete(name),
      report: (role) => void this.roles.push(role),
      recall: async (name) => this.#notes.get(name),
      remember: async (name, note) => void this.#notes.set(name, note),
    };
    return roster;
  }

  /** Returns the way to restore the backup. */
  backUp() {
    const backup = new Map(this.#notes);
    return () => {
      this.#notes = backup;
    };
  }

  leave(roster: Roster) {
    for (const [name, holder] of this.turns) if (holder === roster) this.turns.delete(name);
  }
}

/** A subject of the test's own, with the plain client beside it for the server's view. */
export async function subjectOn(
  url: string,
  { onTestFinished }: TestContext,
  // Such a subject is also the name of its stream.
  { name = uniqueName('nats').replace('_', '-'), database = new Database() } = {},
) {
  const servers = url.replace('nats://', '').split(',');
  const client = await connect({
    servers,
    maxReconnectAttempts: -1,
    reconnectTimeWait: 50,
    waitOnFirstConnect: true,
    timeout: 3_000,
  });
  const manager = await jetstreamManager(client, { timeout: 30_000, checkAPI: false });
  const warnings: string[] = [];
  const opened: { close(): Promise<void> }[] = [];
  onTestFinished(async () => {
    await Promise.all(opened.map((each) => each.close()));
    if (url === (await service('nats'))) await manager.streams.delete(name).catch(() => undefined);
    await client.close();
  });

  const source = (settings: Partial<SourceSettings> = {}) => natsSource({ url, name, ...settings });
  async function open(from: Source | Partial<SourceSettings> = {}) {
    const roster = database.roster();
    const subscription = await ('open' in from ? from : source(from)).open({
      defaultGroup: group,
      warn: (message) => warnings.push(message),
      roster,
    });
    const close = subscription.close.bind(subscription);
    subscription.close = () => close().then(() => database.leave(roster));
    opened.push(subscription);
    return subscription;
  }
  /** Settles messages until it has seen `last`, subscribing again as the loop does. */
  async function readUpTo(
    last: string,
    from: Source | Partial<SourceSettings>,
    current?: Subscription,
  ) {
    const signal = AbortSignal.timeout(120_000);
    const seen: string[] = [];
    let subscription = current;
    while (!seen.includes(last)) {
      signal.throwIfAborted();
      subscription ??= await retry(() => open(from));
      try {
        const deliveries = await subscription.receive(1_000, signal);
        seen.push(...texts(deliveries));
        await acknowledge(subscription, deliveries);
      } catch {
        await subscription.close();
        subscription = undefined;
      }
    }
    await subscription?.close();
    return seen;
  }
  /** Pulls as a worker that then dies or freezes. Resolves once it has `count` messages. */
  async function strand(count: number, request = {}) {
    const messages: Msg[] = [];
    const reply = createInbox();
    client.subscribe(reply, { callback: (_, each) => void (each.reply && messages.push(each)) });
    const pull = JSON.stringify({ batch: count, ...request });
    client.publish(`$JS.API.CONSUMER.MSG.NEXT.${name}.${group}`, pull, { reply });
    await client.flush();
    await waitFor(() => messages.length >= count);
    return messages;
  }
  function publisher(settings: Partial<SourceSettings> = {}) {
    const made = natsPublisher({ url, name, ...settings });
    opened.push(made);
    return made;
  }
  const send = (payloads: string[], settings?: Partial<SourceSettings>) =>
    publisher(settings).publish(payloads.map((payload) => ({ payload })));
  const info = () => manager.consumers.info(name, group);
  const pulling = (count: number) => waitFor(async () => (await info()).num_waiting >= count);
  /** Resolves when the server has let a lease of `ms` end. The stream must have a message. */
  async function outlast(ms: number) {
    const { name: clock } = await manager.consumers.add(name, {
      ack_policy: 'explicit',
      ack_wait: nanos(ms),
      max_ack_pending: 1,
    });
    const ticks = client.subscribe(createInbox());
    client.publish(`$JS.API.CONSUMER.MSG.NEXT.${name}.${clock}`, '2', {
      reply: ticks.getSubject(),
    });
    await waitFor(() => ticks.getReceived() === 2);
  }
  const addStream = (config = {}) => manager.streams.add({ name, subjects: [name], ...config });
  const addDurable = (config = {}) =>
    manager.consumers.add(name, { durable_name: group, ack_policy: 'explicit', ...config });

  return {
    ...{ name, client, manager, warnings, database, outlast },
    ...{ source, open, readUpTo, strand, publisher, send, info, pulling, addStream, addDurable },
  };
}
