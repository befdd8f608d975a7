import { Socket } from 'node:net';

/**
 * Sends this process's connections to each `host:port` to a loopback port, as a NAT rule would.
 * Another URL would not do: a Kafka client leaves it for the address that the broker advertises.
 */
export function redirectSockets(redirects: Readonly<Record<string, number>>): void {
  const { connect } = Socket.prototype;
  Socket.prototype.connect = function (this: Socket, ...given: unknown[]): Socket {
    // `net.connect` passes its arguments on as one array.
    const [first, ...rest] = Array.isArray(given[0]) ? given[0] : given;
    const options = typeof first === 'object' ? first : { port: first, host: rest[0] };
    const port = redirects[`${options.host}:${options.port}`];
    if (port === undefined) return Reflect.apply(connect, this, given);
    const listener = rest.find((each) => typeof each === 'function');
    return Reflect.apply(connect, this, [{ ...options, host: '127.0.0.1', port }, listener]);
  };
}
