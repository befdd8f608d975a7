export { type Certificates, createCertificates } from './certificates.js';
export { createDatabase } from './database.js';
export { condaPackage, javaTools, kafkaJava } from './install.js';
export { startPgBouncer } from './pgbouncer.js';
export { startServer } from './server.js';
export type { ServiceUrls } from './services.js';
export { managementUrl, service, services, stoppedServices, stopServices } from './services.js';
export { freePort, uniqueName, waitFor } from './support.js';
export type { SecureServer, Server, ServerKind, ServerOptions } from './types.js';
