#!/usr/bin/env node
import { runProgram } from '@acklast/worker';
import { serveCommand } from './command.js';

await runProgram(serveCommand().name('acklast-api'));
