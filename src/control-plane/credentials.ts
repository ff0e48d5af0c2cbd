import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { issueCa, issueLeaf } from '../pki/issue.js';

const YEAR = 365 * 24 * 3_600_000;

export interface Credentials {
  /** PEM of the CA behind the API server's certificate. */
  ca: string;
  adminToken: string;
  controllerManagerToken: string;
  /** The kube-apiserver flags that name the files. */
  flags: string[];
}

export async function writeCredentials(dir: string): Promise<Credentials> {
  const term = { now: Date.now(), lifetime: YEAR };
  const ca = await issueCa('control-plane', term);
  const serving = await issueLeaf(ca, ['127.0.0.1', 'localhost'], term);
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const signingKey = privateKey.export({ type: 'sec1', format: 'pem' });
  const adminToken = randomUUID();
  const controllerManagerToken = randomUUID();

  const files = {
    'tls-cert-file': serving.certificate.pem,
    'tls-private-key-file': serving.key,
    'service-account-key-file': signingKey,
    'service-account-signing-key-file': signingKey,
    'token-auth-file': [
      `${adminToken},admin,admin,system:masters`,
      `${controllerManagerToken},system:kube-controller-manager,kube-controller-manager`,
    ].join('\n'),
  };
  const flags = [];
  for (const [flag, content] of Object.entries(files)) {
    await writeFile(join(dir, flag), content, { mode: 0o600 });
    flags.push(`--${flag}=${join(dir, flag)}`);
  }
  return { ca: ca.certificate.pem, adminToken, controllerManagerToken, flags };
}

export async function writeKubeconfig(
  path: string,
  { server, ca, ...user }: { server: string; ca: string } & ({ token: string } | { exec: object }),
): Promise<string> {
  const name = 'throwaway';
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster: { server, 'certificate-authority-data': btoa(ca) } }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    'current-context': name,
  };
  await writeFile(path, stringify(config), { mode: 0o600 });
  return path;
}
