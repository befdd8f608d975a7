import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { startServer, stocked } from './support.js';

test("the README's call gets the answer that it shows", async () => {
  const readme = readFileSync(new URL('../../../README.md', import.meta.url), 'utf8');
  const [, path, event, answer] = /curl localhost:8080(\S+).*?-d '(.*?)'\n(.*?)```/s.exec(readme);
  const { call } = await startServer((await stocked({ kettle: 10 })).url);
  expect((await call(path, event)).body).toEqual({
    ...JSON.parse(answer),
    expiresAt: expect.any(String),
  });
});
