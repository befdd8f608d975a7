// An adapter author's program: it runs one case of the installed kit.
import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { SettingsError } from 'acklast';
import { conformanceCases } from 'acklast/conformance';
import { kafkaSource } from 'acklast/kafka';

assert.throws(() => kafkaSource({ url: 'not a URL', name: 'orders' }), SettingsError);

async function backlog({ name, group }) {
  const path = `${name}.${group}.offset`;
  const { offset = 0 } = JSON.parse((existsSync(path) && readFileSync(path, 'utf8')) || '{}');
  return readFileSync(name)
    .subarray(offset)
    .filter((byte) => byte === 0x0a).length;
}

const { name, run } = conformanceCases({
  adapter: { module: import.meta.resolve('acklast/file'), name: 'fileAdapter' },
  features: { keys: 'none' },
  broker: { url: (name) => `file:${resolve(name)}`, backlog },
  postgres: { url: process.env.DATABASE_URL },
}).find((each) => each.name.startsWith('delivery: '));
await run();
console.log(`passed ${name}`);
