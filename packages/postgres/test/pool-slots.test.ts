import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { service } from '@acklast/servers';
import { expect, test } from 'vitest';
import { connectDatabase } from '../src/index.js';

test("the workers' pool outlives more broken connections than it has slots", async () => {
  const url = new URL(await service('postgres'));
  const target = { host: url.hostname, port: Number(url.port) };
  const cutOnQuery = (client: Socket) => {
    const server = connect(target);
    client.on('data', (bytes) => bytes.includes("'cut'") && client.resetAndDestroy());
    client.on('close', () => server.destroy());
    for (const socket of [client, server]) socket.on('error', () => {});
    client.pipe(server).pipe(client);
  };
  const proxy = createServer(cutOnQuery).listen(0, '127.0.0.1');
  await once(proxy, 'listening');
  url.host = `127.0.0.1:${proxy.address().port}`;
  const database = connectDatabase({ url: url.href, poolSize: 2 });
  const ask = (text) => database.withConnection((connection) => connection.query(text));

  for (let outage = 0; outage < 5; outage++) await expect(ask("SELECT 'cut'")).rejects.toThrow();
  expect((await ask('SELECT 1 AS one')).rows).toEqual([{ one: 1 }]);
  await database.close();
  proxy.close();
});
