import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createDatabase } from '@acklast/servers';
import { expect, onTestFinished } from 'vitest';

const MAIN = fileURLToPath(new URL('../dist/main.js', import.meta.url));

/** Starts the command with only the given variables, and ends it with the test. */
export function start(args: string[], env: Record<string, string> = {}) {
  const child = spawn(process.execPath, [MAIN, ...args], { env });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  child.stdin.on('error', () => {});
  const ended = once(child, 'close').then(([code]) => ({ code, ...output }));
  onTestFinished(() => void child.kill('SIGKILL'));
  return { child, output, ended };
}

export async function tempFolder() {
  const folder = await mkdtemp(join(tmpdir(), 'acklast-cli-'));
  onTestFinished(() => rm(folder, { recursive: true, force: true }));
  return folder;
}

export function jsonLines(events: unknown[]) {
  return events
    .map((event) => `${typeof event === 'string' ? event : JSON.stringify(event)}\n`)
    .join('');
}

/** An empty database and a file for a broker, with the command pointed at both. */
export async function shop(overrides: Record<string, string> = {}) {
  const database = await createDatabase();
  onTestFinished(database.drop);
  const folder = await tempFolder();
  const log = join(folder, 'log.jsonl');
  const env = { DATABASE_URL: database.url, BROKER_URL: `file:${log}`, ...overrides };

  function run(line: string | string[], input: string | Buffer = '') {
    const { child, ended } = start(typeof line === 'string' ? line.split(' ') : line, env);
    child.stdin.end(input);
    return ended;
  }
  async function ok(line: string | string[], input?: string | Buffer) {
    const { code, stdout, stderr } = await run(line, input);
    expect(code, stderr).toBe(0);
    return stdout;
  }
  const json = async (line: string, input?: string) =>
    JSON.parse(await ok(`${line} --json`, input));
  async function settle(events: unknown[]) {
    await writeFile(log, jsonLines(events), { flag: 'a' });
    await ok('consume --until-idle');
  }
  return { url: database.url, folder, log, env, run, ok, json, settle };
}
