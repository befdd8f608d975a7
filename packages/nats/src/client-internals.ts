// Everything that reaches under the client's documented API, and the reason that package.json caps
// its version. That API runs a TextEncoder or TextDecoder several times for each message and builds
// a Map of its headers, which costs more than the server spends on the message.
import {
  connect,
  type Msg,
  type MsgImpl,
  type NatsConnection,
  type NatsConnectionImpl,
  type NodeConnectionOptions,
  ProtocolHandler,
} from '@nats-io/transport-node';

/** Queues whole protocol commands, in order with those of the client. */
export function sendCommands(connection: NatsConnection, commands: Uint8Array): void {
  (connection as NatsConnectionImpl).protocol.sendCommand(commands);
}

/** The reply subject, undecoded. A status from the server has none. */
export function replyBytes(message: Msg): Uint8Array | undefined {
  return (message as MsgImpl)._msg.reply;
}

/** The header block as text, or '' if there is none. */
export function headerBlock(message: Msg): string {
  const { _msg: frame, _rdata: bytes } = message as MsgImpl;
  if (frame.hdr <= 0) return '';
  // Only a message that straddles two reads from the socket is not in a Buffer already.
  const buffer = Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.subarray(0, frame.hdr));
  return buffer.toString('utf8', 0, frame.hdr);
}

/** The size that the server counts against a pull's `max_bytes`. */
export function wireSize(message: Msg): number {
  return (message as MsgImpl).size();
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
