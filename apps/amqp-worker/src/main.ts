#!/usr/bin/env node
import { amqpAdapter } from '@acklast/amqp';
import { consumeCommand, runProgram } from '@acklast/worker';

await runProgram(consumeCommand({ amqp: async () => amqpAdapter }).name('acklast-amqp-worker'));
