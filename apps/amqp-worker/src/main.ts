#!/usr/bin/env node
import { amqpAdapter } from '@acklast/amqp';
import { ledgerProgram } from '@acklast/ledger/runtime';
import { consumeCommand, runProgram } from '@acklast/worker';

await runProgram(
  consumeCommand(ledgerProgram, { 'amqp://': async () => amqpAdapter }).name('acklast-amqp-worker'),
);
