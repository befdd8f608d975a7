import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { freePort } from '@acklast/servers';

/** Where a request's header has the length of the client's ID, which follows it. */
const CLIENT_ID_AT = 12;

/** A stretch of network on loopback that can be made long, or cut for one broker. */
export class Wire {
  delayMs = 0;
  #cutOff: string | undefined;
  /** Who opened each connection. A broker ends the ID that it gives itself with its number. */
  readonly #callers = new Map<Socket, string | undefined>();

  /** Returns the port that leads to `port`. */
  async lay(port: number): Promise<number> {
    const server = createServer({ noDelay: true }, (near) => {
      const far = connect({ host: '127.0.0.1', port, noDelay: true });
      near.once('data', (request: Buffer) => this.#identify(near, request));
      this.#carry(near, far);
      this.#carry(far, near);
    });
    const own = await freePort();
    await once(server.listen(own, '127.0.0.1').unref(), 'listening');
    return own;
  }

  cutBroker(id: number): void {
    this.#cutOff = String(id);
    for (const [socket, caller] of this.#callers) {
      if (caller === this.#cutOff) socket.destroy();
    }
  }

  mend(): void {
    this.#cutOff = undefined;
    this.delayMs = 0;
  }

  #identify(socket: Socket, request: Buffer): void {
    const start = CLIENT_ID_AT + 2;
    if (request.length < start) return;
    const clientId = request.toString('utf8', start, start + request.readInt16BE(CLIENT_ID_AT));
    const caller = /\d+$/.exec(clientId)?.[0];
    this.#callers.set(socket, caller);
    if (caller && caller === this.#cutOff) socket.destroy();
  }

  #carry(from: Socket, to: Socket): void {
    let last = Promise.resolve();
    const later = (step: () => void): void => {
      const due = this.delayMs && new Promise((resolve) => setTimeout(resolve, this.delayMs));
      last = last.then(() => due).then(step);
    };
    from.on('data', (bytes) => later(() => to.write(bytes)));
    from.on('error', () => undefined);
    from.on('close', () => {
      this.#callers.delete(from);
      later(() => to.destroySoon());
    });
  }
}
