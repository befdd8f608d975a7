// Everything that reaches under the client's documented API, and the reason that package.json caps
// its version. That API parses byte by byte, runs a TextEncoder or TextDecoder several times for
// each message and builds a Map of its headers, so messages in bulk go round it.
import {
  connect,
  type Msg,
  type NatsConnection,
  type NatsConnectionImpl,
  type NodeConnectionOptions,
  ProtocolHandler,
  State,
  type Subscription,
} from '@nats-io/transport-node';
import { type Frame, FrameReader } from './frame-reader.js';

/** Queues whole protocol commands, in order with those of the client. */
export function sendCommands(connection: NatsConnection, commands: Uint8Array): void {
  (connection as NatsConnectionImpl).protocol.sendCommand(commands);
}

/**
 * Subscribes so that `take` sees each message before the client has parsed it. Those it declines go
 * to `receive`. A denied subscription is reported by the connection's status.
 */
export function subscribeToFrames(
  connection: NatsConnection,
  subject: string,
  take: (frame: Frame) => boolean,
  receive: (message: Msg) => void,
): Subscription {
  const subscription = connection.subscribe(subject, {
    callback: (error, message) => (error ? undefined : receive(message)),
  });
  const { parser } = (connection as NatsConnectionImpl).protocol;
  const pass = parser.parse.bind(parser);
  const reader = new FrameReader({ subscriptionId: subscription.getID(), take, pass });
  parser.parse = (chunk): void => {
    // The client may be partway through a command when this takes over.
    let at = 0;
    while (parser.state !== State.OP_START && at < chunk.length) pass(chunk.subarray(at, ++at));
    reader.read(chunk.subarray(at));
  };
  return subscription;
}

/**
 * `connect`, except that it leaves no socket open when a server accepts and then says nothing.
 * The client exposes its socket's owner only on success, so this catches it as dialling starts.
 */
export async function connectOrDiscard(options: NodeConnectionOptions): Promise<NatsConnection> {
  const { dialLoop } = ProtocolHandler.prototype;
  let handler: ProtocolHandler | undefined;
  let connecting: Promise<NatsConnection>;
  ProtocolHandler.prototype.dialLoop = function (this: ProtocolHandler): Promise<void> {
    handler = this;
    return dialLoop.call(this);
  };
  try {
    connecting = connect(options);
  } finally {
    ProtocolHandler.prototype.dialLoop = dialLoop;
  }
  try {
    return await connecting;
  } catch (error) {
    handler?.transport?.discard();
    throw error;
  }
}
