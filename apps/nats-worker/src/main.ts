#!/usr/bin/env node
import { ledgerProgram } from '@acklast/ledger/runtime';
import { natsAdapter } from '@acklast/nats';
import { consumeCommand, runProgram } from '@acklast/worker';

await runProgram(
  consumeCommand(ledgerProgram, { 'nats://': async () => natsAdapter }).name('acklast-nats-worker'),
);
