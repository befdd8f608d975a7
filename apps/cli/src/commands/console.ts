import { once } from 'node:events';
import { addDatabaseOptions, type DatabaseFlags, readToken, wholeNumber } from '@acklast/worker';
import { Command, Option } from 'commander';
import { print } from '../output/terminal.js';
import { readingAny } from './shared.js';

interface ConsoleFlags extends DatabaseFlags {
  readonly host: string;
  readonly port: number;
  readonly tokenFile?: string;
}

export const LOOPBACK = '127.0.0.1';

export function portOption(): Option {
  return new Option('--port <port>', "the console's port; 0 takes any free one")
    .env('ACKLAST_CONSOLE_PORT')
    .argParser(wholeNumber(0, 65_535));
}

export function consoleCommand(): Command {
  const command = new Command('console')
    .description("Serve the operator's web page")
    .addOption(
      new Option(
        '--host <address>',
        'the address to listen on; any but loopback needs a token of yours',
      )
        .env('ACKLAST_CONSOLE_HOST')
        .default(LOOPBACK),
    )
    .addOption(portOption().default(7420))
    .addOption(
      new Option(
        '--token-file <path>',
        'a file that holds the token; or set ACKLAST_CONSOLE_TOKEN. With neither, one is made and printed',
      ).env('ACKLAST_CONSOLE_TOKEN_FILE'),
    );
  return addDatabaseOptions(command).action(serve);
}

async function serve(flags: ConsoleFlags): Promise<void> {
  const { startConsole } = await import('@acklast/console');
  const token = readToken(flags.tokenFile, 'ACKLAST_CONSOLE_TOKEN');
  await readingAny(flags, async (database) => {
    const server = await startConsole({ database, host: flags.host, port: flags.port, token });
    const stopped = Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
    await print(`The console is at ${server.link}`);
    await stopped;
    await server.close();
  });
}
