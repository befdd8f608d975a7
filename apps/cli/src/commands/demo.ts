import { Command } from 'commander';
import { print } from '../output/terminal.js';

export function demoCommand(): Command {
  return new Command('demo')
    .description('Sell through a worker crash, on an embedded database; needs no servers')
    .action(async () => {
      await print('Starting an embedded PostgreSQL, with a file for a broker.');
      const { withStage } = await import('../demo/stage.js');
      const { playCrash } = await import('../demo/crash.js');
      await withStage(playCrash);
    });
}
