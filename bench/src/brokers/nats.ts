import { natsPublisher } from '@acklast/nats';
import { JetStreamApiCodes, JetStreamApiError, jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { type Backlog, groupOf, publishAll } from './backlog.js';

const HOUR_MS = 3_600_000;

export async function natsBacklog(url: string, name: string): Promise<Backlog> {
  const publisher = natsPublisher({ url, name });
  await publisher.publish([]);
  const connection = await connect({ servers: url });
  const { streams, consumers } = await jetstreamManager(connection, { timeout: 30_000 });
  const stream = await streams.find(name);
  const durable = groupOf(name);
  let published = 0;

  const publish: Backlog['publish'] = async (messages) => {
    await publishAll(publisher, messages);
    published += messages.length;
  };

  /** Undefined until a contender has created it. */
  const info = () =>
    consumers.info(stream, durable).catch((error: unknown) => {
      const isMissing =
        error instanceof JetStreamApiError && error.code === JetStreamApiCodes.ConsumerNotFound;
      if (!isMissing) throw error;
    });

  return {
    address: { url, name },
    maxPauseMs: HOUR_MS,
    publish,
    async release(messages) {
      await consumers.pause(stream, durable, new Date(Date.now() + HOUR_MS));
      await publish(messages);
      const resumedAt = performance.now();
      await consumers.resume(stream, durable);
      return resumedAt;
    },
    stored: async () => (await streams.info(stream)).state.messages,
    // The server counts open pulls, and a worker may have several.
    consumers: async () => (await info())?.num_waiting ?? 0,
    progress: async () => ({ remaining: published - ((await info())?.ack_floor.stream_seq ?? 0) }),
    async remove() {
      await publisher.close();
      await streams.delete(stream).finally(() => connection.close());
    },
  };
}
