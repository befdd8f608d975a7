import { services, stopServices } from './services.js';

async function main(command: string | undefined): Promise<void> {
  if (command === 'stop') return stopServices();
  if (command !== 'start') throw new Error('Usage: npm run -s services -- start|stop');
  for (const [name, url] of Object.entries(await services())) console.log(`${name}=${url}`);
}

await main(process.argv[2]).catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
