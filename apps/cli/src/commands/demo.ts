import { Command } from 'commander';
import type { Stage } from '../demo/stage.js';
import { print } from '../output/terminal.js';
import { LOOPBACK, portOption } from './console.js';

interface DemoFlags {
  readonly console?: boolean;
  readonly port?: number;
}

export function demoCommand(): Command {
  return new Command('demo')
    .description('Sell through a worker crash, on an embedded database; needs no servers')
    .option('--console', "then serve the operator's page under live load, until Ctrl-C")
    .addOption(portOption())
    .action(async (flags: DemoFlags) => {
      await print('Starting an embedded PostgreSQL, with a file for a broker.');
      const { withStage } = await import('../demo/stage.js');
      const { playCrash } = await import('../demo/crash.js');
      await withStage(async (stage) => {
        await playCrash(stage);
        if (flags.console) await showConsole(stage, flags.port ?? 0);
      });
    });
}

async function showConsole(stage: Stage, port: number): Promise<void> {
  const { startConsole } = await import('@acklast/console');
  const { playLive } = await import('../demo/live.js');
  const { link } = await startConsole({ database: stage.database, host: LOOPBACK, port });
  await print('', `The console is at ${link}`, 'Orders keep coming. Press Ctrl-C to end the demo.');
  await playLive(stage);
}
