import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { freePort, ROOT, run } from '../../hack/control-plane/index.js';
import { crds } from '../../src/kube/resources.js';
import { foreignCertificate } from '../../test/support/backend.js';
import { Program, programPath } from './program.js';

export const PEPR_VERSION = '1.1.4';
const servername = 'peer.example.com';

export const ANY_FIELDS = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };

/** `schemas` is by version, and the first is stored. */
export async function defineKind(cluster, group, kind, schemas) {
  const plural = `${kind.toLowerCase()}s`;
  const name = `${plural}.${group}`;
  const versions = Object.entries(schemas).map(([version, openAPIV3Schema], index) => ({
    name: version,
    served: true,
    storage: index === 0,
    schema: { openAPIV3Schema },
  }));
  const spec = { group, scope: 'Namespaced', names: { kind, plural }, versions };
  await cluster.apply(crds, { metadata: { name }, spec });
  await cluster.kubectl(['wait', '--for=condition=Established', `crd/${name}`]);
  return name;
}

export async function startFloor(bench) {
  const [{ ca, cert, key }, port] = [await foreignCertificate([servername]), await freePort()];
  const program = new Program(programPath('floor.js'), { env: { CERT: cert, KEY: key, PORT: port } });
  bench.defer(() => program.stop());
  return { program, port, path: '/', servername, ca };
}

export async function startPepr(bench, cluster) {
  const folder = join(ROOT, '.cache/pepr');
  const manifest = join(folder, 'package.json');
  await mkdir(folder, { recursive: true });
  await writeFile(manifest, JSON.stringify({ private: true, dependencies: { pepr: PEPR_VERSION } }));
  const flags = ['--ignore-scripts', '--legacy-peer-deps', '--prefer-offline', '--no-audit', '--no-fund'];
  await run('npm', ['install', '--prefix', folder, ...flags]);

  // It serves once it has read its store from the cluster.
  await cluster.namespace('pepr-system');
  await defineKind(cluster, 'pepr.dev', 'PeprStore', { v1: ANY_FIELDS });
  const [{ ca, cert, key }, port] = [await foreignCertificate([servername]), await freePort()];
  const env = {
    PEPR_PACKAGE: manifest,
    PEPR_MODE: 'prod',
    PEPR_API_PATH: 'bench',
    LOG_LEVEL: 'warn',
    KUBECONFIG: cluster.plane.kubeconfig,
    SSL_CERT_PATH: join(cluster.plane.dir, 'pepr.crt'),
    SSL_KEY_PATH: join(cluster.plane.dir, 'pepr.key'),
    PORT: port,
  };
  await Promise.all([writeFile(env.SSL_CERT_PATH, cert), writeFile(env.SSL_KEY_PATH, key)]);
  const program = new Program(programPath('pepr.js'), { env });
  bench.defer(() => program.stop());
  return { program, port, path: '/mutate/bench', servername, ca };
}
