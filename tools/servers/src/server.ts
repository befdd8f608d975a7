import { ContainerServer, usesContainers } from './container-server.js';
import { install } from './install.js';
import { ProcessServer } from './process-server.js';
import { recipes } from './recipes/index.js';
import type { Server, ServerKind, ServerOptions } from './types.js';

export async function launch(
  kind: ServerKind,
  options: ServerOptions,
  { background }: { background: boolean },
): Promise<ProcessServer | ContainerServer> {
  if (await usesContainers()) return ContainerServer.launch(kind, options, background);
  return ProcessServer.launch({
    name: kind,
    env: await install(kind),
    refusesRoot: kind === 'postgres',
    background,
    plan: (site) => recipes[kind](site, options),
  });
}

/** Starts a server for the caller alone. It ends with this process, however that ends. */
export async function startServer(kind: ServerKind, options: ServerOptions = {}): Promise<Server> {
  const server = await launch(kind, options, { background: false });
  return {
    url: server.plan.url,
    managementUrl: server.plan.managementUrl,
    start: () => server.start(),
    stop: () => server.stop(),
    kill: () => server.kill(),
    restart: () => server.stop().then(() => server.start()),
    pause: () => server.pause(),
    resume: () => server.resume(),
    exec: (program, ...args) => server.exec(program, ...args),
  };
}
