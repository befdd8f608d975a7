import { randomBytes } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from './support.js';
import { temporaryDir } from './watchdog.js';

/** A certificate, its key and the authority that signed it, as PEM text and as files. */
export interface Identity {
  ca: string;
  cert: string;
  key: string;
  caFile: string;
  certFile: string;
  keyFile: string;
}

/** A client's identity, and under `server` one for localhost and 127.0.0.1. */
export interface Certificates extends Identity {
  server: Identity;
}

const extensions = `
[req]
distinguished_name = req
[ca]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign
[server]
subjectAltName = DNS:localhost, IP:127.0.0.1
extendedKeyUsage = serverAuth
[client]
extendedKeyUsage = clientAuth
`;

/** Makes a new private authority and two certificates. The files last until this process ends. */
export async function createCertificates(): Promise<Certificates> {
  const { dir } = await temporaryDir('certificates');
  const openssl = (args: string): Promise<string> => run('openssl', args.split(' '), { cwd: dir });
  const request = (name: string): string =>
    'req -config openssl.cnf -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 ' +
    `-pkeyopt ec_param_enc:named_curve -subj /CN=acklast-test-${name} -keyout ${name}.key`;

  async function issue(name: 'client' | 'server'): Promise<Identity> {
    await openssl(`${request(name)} -out ${name}.csr`);
    await openssl(
      `x509 -req -sha256 -days 30 -in ${name}.csr -out ${name}.pem -CA ca.pem -CAkey ca.key ` +
        `-set_serial 0x${randomBytes(8).toString('hex')} -extfile openssl.cnf -extensions ${name}`,
    );
    const caFile = join(dir, 'ca.pem');
    const certFile = join(dir, `${name}.pem`);
    const keyFile = join(dir, `${name}.key`);
    return {
      ca: await readFile(caFile, 'utf8'),
      cert: await readFile(certFile, 'utf8'),
      key: await readFile(keyFile, 'utf8'),
      caFile,
      certFile,
      keyFile,
    };
  }

  await writeFile(join(dir, 'openssl.cnf'), extensions);
  await openssl(`${request('ca')} -x509 -sha256 -days 30 -extensions ca -out ca.pem`);
  return { ...(await issue('client')), server: await issue('server') };
}
