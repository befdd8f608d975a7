import { type Publisher, type Route, SettingsError } from '@acklast/core';
import { expect, onTestFinished, test } from 'vitest';
import { amqpPublisher } from '../src/index.js';
import { messagesOf, newQueue, publisherOf, subscribe } from './support.js';

const one = messagesOf(['a']);
const failure = (text: string) => ({ name: 'Error', message: expect.stringContaining(text) });

function at(publisher: Publisher, route: Route) {
  const other = publisher.at?.(route) as Publisher;
  onTestFinished(() => other.close());
  return other;
}

async function newExchange() {
  const queue = await newQueue();
  const exchange = `${queue.name}-events`;
  await publisherOf(queue.settings).publish([]);
  const declare = () => queue.channel.assertExchange(exchange, 'topic');
  const bind = (pattern: string) => queue.channel.bindQueue(queue.name, exchange, pattern);
  onTestFinished(async () => void (await queue.channel.deleteExchange(exchange)));
  return { ...queue, exchange, declare, bind };
}

test('a missing exchange or binding is an ordinary failure, which ends when it comes', async () => {
  const { settings, channel, exchange, declare, bind, ready } = await newExchange();
  const publisher = at(publisherOf(settings), { exchange, to: 'order.placed' });
  const missing = failure(`the exchange "${exchange}" does not exist`);
  await expect(publisher.publish(one)).rejects.toMatchObject(missing);
  await declare();
  await expect(publisher.publish(one)).rejects.toMatchObject(
    failure(`no queue is bound to the exchange "${exchange}" for the routing key "order.placed"`),
  );
  await bind('order.*');
  await publisher.publish(one);
  expect(await ready()).toBe(1);
  await channel.deleteExchange(exchange);
  await expect(publisher.publish(one)).rejects.toMatchObject(missing);
});

test("a route keeps the publisher's exchange and routing key unless it names others", async () => {
  const { settings, name, exchange, declare, bind } = await newExchange();
  await declare();
  await bind('order.*');
  await bind('');
  const publisher = publisherOf({ ...settings, name: 'order.placed', exchange });
  await publisher.publish(one);
  const unbound = at(publisher, { to: 'unbound' }).publish(one);
  await Promise.all([
    expect(unbound).rejects.toThrow('no queue is bound'),
    at(publisher, { to: 'order.paid' }).publish(one),
  ]);
  for (const route of [{}, { to: '' }, { exchange: '', to: name }]) {
    await at(publisher, route).publish(one);
  }
  const deliveries = await (await subscribe(settings)).take(5);
  const routingKeys = ['order.placed', 'order.paid', 'order.placed', '', name];
  expect(deliveries.map(({ details }) => details?.subject)).toEqual(routingKeys);
});

test.each([{ to: '' }, { exchange: 'a\nb' }, { exchange: 'events', to: 'k'.repeat(256) }])(
  'the route %j is refused',
  (route) => {
    const publisher = amqpPublisher({ url: 'amqp://127.0.0.1', name: 'orders' });
    expect(() => publisher.at?.(route)).toThrow(SettingsError);
  },
);
