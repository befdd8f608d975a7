import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import type { ContainerRuntimeClient, StartedTestContainer } from 'testcontainers';
import { recipes } from './recipes/index.js';
import { waitFor } from './support.js';
import type { Controls, Handle, Plan, PlanOptions, ServerKind } from './types.js';

type Container = ReturnType<ContainerRuntimeClient['container']['getById']>;

interface Image {
  name: string;
  user: string;
  env?: Record<string, string>;
}

const imagesAt = (version: string): Record<ServerKind, Image> => ({
  postgres: { name: `postgres:${version}`, user: 'postgres' },
  kafka: {
    name: `apache/kafka:${version}`,
    user: 'appuser',
    env: { CLASSPATH: '/opt/kafka/libs/*' },
  },
  amqp: { name: `rabbitmq:${version}-management`, user: 'rabbitmq' },
  nats: { name: `nats:${version}-alpine`, user: 'nobody' },
});

const dir = '/tmp/server';

/** Testcontainers takes a second to load, so it is loaded only where it may be used. */
async function engine(): Promise<ContainerRuntimeClient> {
  return (await import('testcontainers')).getContainerRuntimeClient();
}

/** Whether servers run in containers. `ACKLAST_SERVERS` settles it; otherwise an engine does. */
export async function usesContainers(): Promise<boolean> {
  const { ACKLAST_SERVERS: choice, DOCKER_HOST, XDG_RUNTIME_DIR } = process.env;
  if (choice === 'containers' || choice === 'processes') return choice === 'containers';
  if (choice) throw new Error(`ACKLAST_SERVERS must be containers or processes, not ${choice}`);
  const socketDirs = ['/var/run', `${homedir()}/.docker/run`, XDG_RUNTIME_DIR];
  if (!DOCKER_HOST && !socketDirs.some((path) => existsSync(`${path}/docker.sock`))) return false;
  return engine().then(Boolean, () => false);
}

/** A server in its makers' image, run from the same plan as a process. */
export class ContainerServer implements Controls {
  private constructor(
    readonly plan: Plan,
    private readonly started: StartedTestContainer,
    private readonly container: Container,
  ) {}

  static async launch(
    kind: ServerKind,
    options: PlanOptions,
    background: boolean,
  ): Promise<ContainerServer> {
    const { GenericContainer, Wait } = await import('testcontainers');
    const plan = await recipes[kind]({ dir, bindAddress: '0.0.0.0' }, options);
    const image = imagesAt(options.version)[kind];
    const files = Object.entries(plan.files);
    // Copied files belong to root, and the servers want their keys to be their own.
    const ownFiles = `[ -d ${dir} ] || { cp -R /seed ${dir}; chmod -R go= ${dir}; }; cd ${dir}`;
    class LoopbackContainer extends GenericContainer {
      protected override async beforeContainerCreated(): Promise<void> {
        this.hostConfig.PortBindings = Object.fromEntries(
          plan.ports.map((port) => [`${port}/tcp`, [{ HostIp: '127.0.0.1', HostPort: `${port}` }]]),
        );
      }
    }
    const definition = new LoopbackContainer(image.name)
      .withUser(image.user)
      .withEnvironment({ ...image.env, ...plan.env })
      .withCopyContentToContainer(
        files.map(([name, content]) => ({ content, target: `/seed/${name}` })),
      )
      .withExposedPorts(...plan.ports.map((port) => ({ container: port, host: port })))
      .withEntrypoint(['sh', '-ec'])
      .withCommand([`${ownFiles}\n${plan.script}`])
      .withWaitStrategy(Wait.forLogMessage(plan.readyText))
      .withStartupTimeout(300_000);
    // Testcontainers removes a container when this process ends, unless it is marked for reuse.
    const started = await (background ? definition.withReuse() : definition).start();
    return new ContainerServer(plan, started, (await engine()).container.getById(started.getId()));
  }

  private async state(): Promise<{ Running: boolean; Paused: boolean }> {
    return (await this.container.inspect()).State;
  }

  private async timesReady(): Promise<number> {
    const log = await this.container.logs({ stdout: true, stderr: true });
    return String(log).split(this.plan.readyText).length - 1;
  }

  private async end(signal: string): Promise<void> {
    await this.resume();
    if (!(await this.state()).Running) return;
    await this.container.kill({ signal });
    await this.container.wait();
  }

  async start(): Promise<void> {
    if ((await this.state()).Running) return;
    const before = await this.timesReady();
    await this.container.start();
    await waitFor(async () => (await this.timesReady()) > before, { what: 'the server to start' });
  }

  stop(): Promise<void> {
    return this.end(this.plan.stopSignal);
  }

  kill(): Promise<void> {
    return this.end('SIGKILL');
  }

  async pause(): Promise<void> {
    await this.container.pause();
  }

  async resume(): Promise<void> {
    if ((await this.state()).Paused) await this.container.unpause();
  }

  async exec(program: string, ...args: string[]): Promise<string> {
    const result = await this.started.exec([program, ...args], { workingDir: dir });
    if (result.exitCode !== 0) throw new Error(`${program} failed: ${result.output}`);
    return result.stdout;
  }

  async handle(): Promise<Handle> {
    return { containerId: this.started.getId() };
  }
}

async function inspect(
  id: string,
): Promise<{ container: Container; running: boolean } | undefined> {
  const container = (await engine()).container.getById(id);
  const details = await container.inspect().catch(() => undefined);
  return details && { container, running: details.State.Running };
}

export async function isContainerRunning(id: string): Promise<boolean> {
  return (await inspect(id))?.running ?? false;
}

export async function removeContainer(id: string): Promise<void> {
  await (await inspect(id))?.container.remove({ force: true, v: true });
}
