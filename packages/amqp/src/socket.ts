// Everything that reaches past amqplib's API to its socket is in this file.
import type { Socket } from 'node:net';
import type { ChannelModel } from 'amqplib';

export function socketOf(model: ChannelModel): Socket {
  return (model.connection as unknown as { stream: Socket }).stream;
}

/** amqplib writes each message by itself. This joins the writes of one tick into one system call. */
export function joinWrites(socket: Socket): void {
  const write = socket.write.bind(socket);
  socket.write = (chunk: Uint8Array | string): boolean => {
    if (socket.writableCorked === 0) {
      socket.cork();
      process.nextTick(() => socket.uncork());
    }
    return write(chunk);
  };
}

/**
 * Stops reading a socket, so that TCP holds the sender back. RabbitMQ has no prefetch in bytes, and
 * `pause` has no effect on amqplib, which pulls with `read`.
 */
export class ReadValve {
  readonly #socket: Socket;
  #shut = false;

  constructor(socket: Socket) {
    this.#socket = socket;
    const read = socket.read.bind(socket);
    socket.read = (size?: number): unknown => (this.#shut ? null : read(size));
  }

  get isShut(): boolean {
    return this.#shut;
  }

  shut(): void {
    this.#shut = true;
  }

  open(): void {
    if (!this.#shut) return;
    this.#shut = false;
    this.#socket.emit('readable');
  }
}
