import { freePort, loopback } from '../support.js';
import type { Plan, ServerOptions, Site } from '../types.js';
import { configFile } from './config.js';

function quote(value: string): string {
  return /^'.*'$/.test(value) ? value : `'${value.replaceAll("'", "''")}'`;
}

export async function postgres(site: Site, options: ServerOptions): Promise<Plan> {
  const port = await freePort();
  const settings = {
    listen_addresses: site.bindAddress,
    port,
    unix_socket_directories: '',
    hba_file: `${site.dir}/pg_hba.conf`,
    // Kept in the data folder, so that a killed server leaves nothing in /dev/shm.
    dynamic_shared_memory_type: 'mmap',
  };
  return {
    url: `postgres://postgres:postgres@${loopback}:${port}/postgres`,
    ports: [port],
    files: {
      'settings.conf': configFile([settings, options.config], quote),
      'pg_hba.conf': 'host all all all scram-sha-256\n',
      password: 'postgres',
    },
    script: `
      if [ ! -d data ]; then
        initdb -D data -U postgres --pwfile=password -E UTF8 --no-locale --no-sync -A scram-sha-256
        echo "include '../settings.conf'" >> data/postgresql.conf
      fi
      exec postgres -D data`,
    readyText: 'database system is ready to accept',
    stopSignal: 'SIGINT',
  };
}
