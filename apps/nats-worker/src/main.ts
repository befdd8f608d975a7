#!/usr/bin/env node
import { natsAdapter } from '@acklast/nats';
import { consumeCommand, runProgram } from '@acklast/worker';

await runProgram(consumeCommand({ nats: async () => natsAdapter }).name('acklast-nats-worker'));
