import { readFile } from 'node:fs/promises';
import type { RequestOptions } from 'node:https';
import { KubeConfig } from '@kubernetes/client-node';
import { messageOf } from '../../common/errors.js';
import { impersonationHeaders } from '../impersonation.js';
import { ExecPlugin } from './exec.js';
import type { KubeconfigFile, UserEntry } from './file.js';
import { proxyFor } from './proxy.js';

/** Never through HTTPS_PROXY, which platforms inject into pods for the traffic that leaves the cluster. */
export function inClusterConfig(): KubeConfig {
  const load = (): KubeConfig => {
    const config = new KubeConfig();
    config.loadFromCluster();
    return config;
  };
  // client-node caches a token by the system clock, so if that clock is set back, it keeps a token that has expired.
  return Object.assign(load(), {
    applyToHTTPSOptions: (options: RequestOptions) => load().applyToHTTPSOptions(options),
  });
}

/** client-node's KubeConfig, corrected where it reads a kubeconfig differently from kubectl. */
export class KubectlConfig extends KubeConfig {
  private readonly user: UserEntry;
  private readonly plugin?: ExecPlugin;

  constructor(
    readonly file: KubeconfigFile,
    env: NodeJS.ProcessEnv,
  ) {
    super();
    // A half-written entry for another cluster does not stop kubectl either.
    this.loadFromString(JSON.stringify(file), { onInvalidEntry: 'filter' });
    const context = this.getContextObject(this.currentContext);
    const cluster = file.clusters.find(({ name }) => name === context?.cluster)?.cluster ?? {};
    this.user = file.users.find(({ name }) => name === context?.user)?.user ?? {};
    if (this.user.exec && !hasOwnCredentials(this.user))
      this.plugin = new ExecPlugin(this.user.exec, cluster, env);

    const current = this.getCurrentCluster();
    if (current && URL.canParse(current.server))
      Object.assign(current, { proxyUrl: proxyFor(current.server, current.proxyUrl, env) });
  }

  /** Without a user, client-node would also leave out the cluster's CA. */
  override getCurrentUser(): ReturnType<KubeConfig['getCurrentUser']> {
    return { name: '', ...super.getCurrentUser(), exec: undefined, impersonateUser: undefined };
  }

  override async applyToHTTPSOptions(options: RequestOptions): Promise<void> {
    const credential = await this.plugin?.credential();
    // The certificate and key must be set before client-node copies them into its agent for a proxy.
    if (credential?.clientCertificateData)
      Object.assign(options, { cert: credential.clientCertificateData, key: credential.clientKeyData });
    await super.applyToHTTPSOptions(options);
    const token = credential?.token || (await tokenFromFile(this.user));
    const { as: user, 'as-uid': uid, 'as-groups': groups, 'as-user-extra': extra } = this.user;
    options.headers = {
      ...(options.headers as Record<string, string>),
      ...(token && { Authorization: `Bearer ${token}` }),
      ...(user && impersonationHeaders({ user, uid, groups: groups ?? [], extra: extra ?? {} })),
    };
  }

  forgetCredentials(): void {
    this.plugin?.forget();
  }

  /** A person takes longer to sign in than a request may, so a command calls this before its first. */
  async signIn(): Promise<void> {
    await this.plugin?.credential();
  }
}

const hasOwnCredentials = (user: UserEntry): boolean =>
  [
    user.token,
    user.tokenFile,
    user.username,
    user['client-certificate'],
    user['client-certificate-data'],
  ].some(Boolean);

/** `tokenFile` takes precedence. `token` is used while that file cannot be read. */
async function tokenFromFile({ token, tokenFile }: UserEntry): Promise<string | undefined> {
  try {
    return tokenFile && (await readFile(tokenFile, 'utf8')).trim();
  } catch (error) {
    if (token) return undefined;
    throw new Error(`cannot read the kubeconfig's tokenFile: ${messageOf(error)}`, { cause: error });
  }
}
