import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import type { Defer } from './cleanup.js';

/** The URL of a proxy that holds everything sent to the server for `delayMs`. */
export async function delayed(url: string, delayMs: number, defer: Defer): Promise<string> {
  const target = new URL(url);
  const proxy = createServer({ noDelay: true }, (client) => {
    const server = connect({
      host: target.hostname,
      port: Number(target.port || 5432),
      noDelay: true,
    });
    // Timers of one length fire in the order that they were set.
    client.on('data', (bytes) => setTimeout(() => server.write(bytes), delayMs));
    client.on('close', () => server.destroy()).on('error', () => server.destroy());
    server.on('error', () => client.destroy()).pipe(client);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  defer(() => proxy.close());
  const proxied = new URL(url);
  proxied.host = `127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  return proxied.href;
}
