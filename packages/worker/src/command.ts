import type { InboxProgram } from '@acklast/inbox/runtime';
import { Command } from 'commander';
import type { Adapters } from './settings/broker.js';
import { addConsumeOptions, type ConsumeFlags } from './settings/consume.js';
import { withShutdown } from './shutdown.js';

/** The worker, as `acklast consume` and as each app. */
export function consumeCommand(program: InboxProgram, adapters: Adapters): Command {
  const command = new Command('consume').description(program.description);
  return addConsumeOptions(command, program).action((flags: ConsumeFlags) =>
    withShutdown(async (shutdown) => {
      // Imported here so that other commands do not load the logger and the tracer.
      const { runWorker } = await import('./worker.js');
      await runWorker(program, flags, adapters, shutdown);
    }),
  );
}
