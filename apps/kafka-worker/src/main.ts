#!/usr/bin/env node
import { kafkaAdapter } from '@acklast/kafka';
import { consumeCommand, runProgram } from '@acklast/worker';

await runProgram(consumeCommand({ kafka: async () => kafkaAdapter }).name('acklast-kafka-worker'));
