import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Delivery, Settled } from '@acklast/core';
import { onTestFinished } from 'vitest';
import { type FileSourceSettings, fileSource } from '../src/index.js';

export function newLogPath() {
  const folder = mkdtempSync(join(tmpdir(), 'acklast-file-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, 'orders.jsonl');
}

export const textsOf = (deliveries: readonly Delivery[]) =>
  deliveries.map(({ payload }) => Buffer.from(payload ?? []).toString());

export async function subscribe(path: string, settings: Partial<FileSourceSettings> = {}, roster?) {
  const warnings: string[] = [];
  const subscription = await fileSource({ url: `file:${path}`, ...settings }).open({
    defaultGroup: 'ledger',
    roster,
    warn: (message) => warnings.push(message),
  });
  onTestFinished(() => subscription.close());

  async function take(count: number) {
    const signal = AbortSignal.timeout(30_000);
    let taken: Delivery[] = [];
    while (taken.length < count) {
      signal.throwIfAborted();
      taken = taken.concat(await subscription.receive(count - taken.length, signal));
    }
    return taken;
  }

  const acknowledge = (deliveries: readonly Delivery[]) =>
    subscription.acknowledge({ deliveries } as Settled);

  async function consume(count: number) {
    const taken = await take(count);
    await acknowledge(taken);
    return textsOf(taken);
  }

  return { subscription, warnings, take, acknowledge, consume };
}
