#!/usr/bin/env node
import { kafkaAdapter } from '@acklast/kafka';
import { ledgerProgram } from '@acklast/ledger/runtime';
import { consumeCommand, runProgram } from '@acklast/worker';

await runProgram(
  consumeCommand(ledgerProgram, { 'kafka://': async () => kafkaAdapter }).name(
    'acklast-kafka-worker',
  ),
);
