import { certificateFiles, urlFor } from '../security.js';
import { freePort, loopback } from '../support.js';
import type { Plan, PlanOptions, Security, Site } from '../types.js';
import { configFile } from './config.js';

function quote(value: string): string {
  return /^'.*'$/.test(value) ? value : `'${value.replaceAll("'", "''")}'`;
}

function secureUrl(url: string, { admin, tls }: Security): string {
  const query = new URLSearchParams({
    sslmode: 'verify-full',
    sslrootcert: tls.caFile,
    sslcert: tls.certFile,
    sslkey: tls.keyFile,
  });
  return `${urlFor(url, admin)}?${query}`;
}

function secureFiles(security: Security): Record<string, string> {
  const { admin, restricted } = security;
  return {
    ...certificateFiles(security),
    'pg_hba.conf': 'hostssl all all all scram-sha-256 clientcert=verify-ca\n',
    'roles.sql':
      `CREATE USER ${admin.username} SUPERUSER PASSWORD '${admin.password}';\n` +
      `CREATE USER ${restricted.username} PASSWORD '${restricted.password}' ` +
      'IN ROLE pg_read_all_data, pg_write_all_data;\n',
  };
}

export async function postgres(site: Site, { config, security }: PlanOptions): Promise<Plan> {
  const port = await freePort();
  const settings = {
    listen_addresses: site.bindAddress,
    port,
    unix_socket_directories: '',
    hba_file: `${site.dir}/pg_hba.conf`,
    // Kept in the data folder, so that a killed server leaves nothing in /dev/shm.
    dynamic_shared_memory_type: 'mmap',
  };
  const secured = security && {
    ssl: 'on',
    ssl_ca_file: `${site.dir}/ca.pem`,
    ssl_cert_file: `${site.dir}/server.pem`,
    ssl_key_file: `${site.dir}/server.key`,
  };
  const url = `postgres://postgres:postgres@${loopback}:${port}/postgres`;
  return {
    url: security ? secureUrl(url, security) : url,
    ports: [port],
    files: {
      'settings.conf': configFile([settings, secured, config], quote),
      'pg_hba.conf': 'host all all all scram-sha-256\n',
      password: 'postgres',
      ...(security && secureFiles(security)),
    },
    script: `
      if [ ! -d data ]; then
        initdb -D data -U postgres --pwfile=password -E UTF8 --no-locale --no-sync -A scram-sha-256
        [ ! -f roles.sql ] || postgres --single -D data postgres < roles.sql
        echo "include '../settings.conf'" >> data/postgresql.conf
      fi
      exec postgres -D data`,
    readyText: 'database system is ready to accept',
    stopSignal: 'SIGINT',
  };
}
