import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import * as z from 'zod';
import { messageOf } from '../../common/errors.js';
import { CREDENTIALS_LIFETIME } from '../transport.js';
import type { ClusterEntry, ExecEntry } from './file.js';

// Long enough for a person to sign in.
const SIGN_IN_MINUTES = 5;

const credential = z
  .object({
    token: z.string().nullish(),
    clientCertificateData: z.string().nullish(),
    clientKeyData: z.string().nullish(),
    expirationTimestamp: z.string().nullish(),
  })
  .refine(({ token, clientCertificateData }) => token || clientCertificateData);

type Credential = z.infer<typeof credential>;

/** A kubeconfig's credential plugin. It runs again only when its credential expires or is refused. */
export class ExecPlugin {
  private current?: Credential;
  private running?: Promise<Credential>;

  constructor(
    private readonly exec: ExecEntry,
    private readonly cluster: ClusterEntry,
    private readonly env: NodeJS.ProcessEnv,
  ) {}

  async credential(): Promise<Credential> {
    // The transport caches this credential for a while, so one that is about to expire is renewed now.
    const expiring = Date.parse(this.current?.expirationTimestamp ?? '') < Date.now() + CREDENTIALS_LIFETIME;
    if (this.current && !expiring) return this.current;
    this.running ??= this.run().finally(() => (this.running = undefined));
    return (this.current = await this.running);
  }

  forget(): void {
    this.current = undefined;
  }

  private async run(): Promise<Credential> {
    const {
      apiVersion,
      command = '',
      args,
      env,
      installHint,
      interactiveMode,
      provideClusterInfo,
    } = this.exec;
    const failure = (what: string): Error => new Error(`the kubeconfig's exec plugin ${command} ${what}`);
    const interactive = interactiveMode !== 'Never' && isatty(0);
    if (interactiveMode === 'Always' && !interactive) throw failure('needs a terminal on standard input');
    const spec = { interactive, cluster: provideClusterInfo ? clusterInfo(this.cluster) : undefined };
    const child = spawn(command, args ?? [], {
      env: {
        ...this.env,
        ...Object.fromEntries((env ?? []).map(({ name, value }) => [name, value])),
        KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }),
      },
      // Its prompts and errors go straight to the user.
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
      signal: AbortSignal.timeout(SIGN_IN_MINUTES * 60_000),
    });
    const [output] = await Promise.all([text(child.stdout), once(child, 'close')]).catch((error: unknown) => {
      if (child.killed) throw failure(`did not finish within ${SIGN_IN_MINUTES} minutes`);
      throw failure(`did not start: ${messageOf(error)}. ${installHint ?? ''}`.replace(/\s+/g, ' ').trim());
    });
    if (child.exitCode !== 0) throw failure(`failed with ${child.signalCode ?? `status ${child.exitCode}`}`);
    try {
      return z.object({ status: credential }).parse(JSON.parse(output)).status;
    } catch {
      // The parser's message would quote the output, which may hold a token.
      throw failure('did not print an ExecCredential with a token or a certificate');
    }
  }
}

function clusterInfo(cluster: ClusterEntry): object {
  const caFile = cluster['certificate-authority'];
  return {
    server: cluster.server,
    'tls-server-name': cluster['tls-server-name'],
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'],
    'certificate-authority-data': caFile
      ? readFileSync(caFile, 'base64')
      : cluster['certificate-authority-data'],
    'proxy-url': cluster['proxy-url'],
    config:
      cluster.extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension ?? null,
  };
}
