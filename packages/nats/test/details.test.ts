import { SettingsError, UnsendableError } from '@acklast/core';
import { service } from '@acklast/servers';
import { jetstream } from '@nats-io/jetstream';
import { headers } from '@nats-io/transport-node';
import { describe, expect, test } from 'vitest';
import { subjectOn, take } from './support.js';

const url = await service('nats');

describe.concurrent('details and headers', () => {
  test("another client's headers are read, with the subject under a wildcard", async (t) => {
    const nats = await subjectOn(url, t);
    await nats.addStream({ subjects: [`${nats.name}.>`] });
    const foreign = headers();
    foreign.append('ce-id', 'first');
    foreign.append('ce-id', 'last');
    await jetstream(nats.client).publish(`${nats.name}.a`, 'x', { headers: foreign, msgID: 'm-1' });
    const [delivery] = await take(await nats.open({ name: `${nats.name}.*` }), 1);
    const stored = await nats.manager.streams.getMessage(nats.name, { seq: 1 });
    expect(delivery?.details).toEqual({
      headers: { 'ce-id': 'last', 'Nats-Msg-Id': 'm-1' },
      messageId: 'm-1',
      timestamp: stored?.time.getTime(),
      subject: `${nats.name}.a`,
      position: '1',
    });
  });

  test('its own ID and key win, and null is an empty body', async (t) => {
    const nats = await subjectOn(url, t);
    const theirs = { 'Nats-Msg-Id': 'theirs', key: 'theirs', 'key-encoding': 'json' };
    await nats.publisher().publish([{ payload: null, id: 'ours', key: '"k"', headers: theirs }]);
    const [delivery] = await take(await nats.open(), 1);
    expect(delivery).toMatchObject({ key: '"k"', payload: { length: 0 } });
    expect(delivery?.details?.subject).toBe(nats.name);
    expect(delivery?.details?.headers).toEqual({ 'Nats-Msg-Id': 'ours', key: '"k"' });
  });

  test.for([
    ['Nats-Rollup', { headers: { 'Nats-Rollup': 'all' } }],
    ['nats-ttl', { headers: { 'nats-ttl': '1' } }],
    ['max_payload', { payload: 'x'.repeat(2 ** 21) }],
    ['header size', { key: 'k'.repeat(70_000) }],
  ] as const)('an unsendable message is named by its cause: %s', async ([cause, flaw], t) => {
    const nats = await subjectOn(url, t);
    const message = { payload: 'a', ...flaw };
    const publishing = nats.publisher().publish([message]);
    const error = await publishing.catch((thrown) => thrown);
    expect(error).toBeInstanceOf(UnsendableError);
    expect(error.message).toContain(cause);
    expect(error.unconfirmed).toEqual([message]);
  });

  test('a limit that was lowered since connecting makes only its message unsendable', async (t) => {
    const nats = await subjectOn(url, t);
    const publisher = nats.publisher();
    await publisher.publish([]);
    await nats.manager.streams.update(nats.name, { max_msg_size: 10 });
    const messages = [{ payload: 'a' }, { payload: 'x'.repeat(11) }];
    await expect(publisher.publish(messages)).rejects.toMatchObject({
      name: 'UnsendableError',
      unconfirmed: messages.slice(1),
    });
  });

  test.for([{ to: 'a.*' }, { to: 'a b' }, { exchange: 'e' }])(
    'refuses the route %j',
    async (route, t) => {
      const publisher = (await subjectOn(url, t)).publisher();
      expect(() => publisher.at?.(route)).toThrow(SettingsError);
    },
  );
});
