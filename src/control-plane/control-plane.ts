import { randomUUID } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { printJson } from '../common/json.js';
import { clientWith, type TokenAccess } from './api.js';
import { versionIn } from './binaries.js';
import { type Credentials, writeCredentials, writeKubeconfig } from './credentials.js';
import { apiServerFlags, etcdFlags } from './flags.js';
import { freePort } from './ports.js';
import { Daemon, removeAfterExit } from './process.js';

const TOKEN_SECONDS = 7 * 24 * 3600;

export interface Setup {
  bin: string;
  version: string;
  dir: string;
  credentials: Credentials;
  ports: { api: number; etcd: number; peer: number };
}

/** Chooses the ports and writes the credentials of a control plane that runs the programs in `bin`. */
export async function prepare(bin: string): Promise<Setup> {
  const version = await versionIn(bin);
  const ports = { api: await freePort(), etcd: await freePort(), peer: await freePort() };
  const dir = await mkdtemp(join(tmpdir(), 'webhookset-'));
  return { bin, version, dir, ports, credentials: await writeCredentials(dir) };
}

/** A throwaway etcd and kube-apiserver on loopback. They end with this process at the latest. */
export class ControlPlane {
  /** Holds the data and a PROGRAM.log for each server, until `stop`. */
  readonly dir: string;
  readonly server: string;
  /** Of Kubernetes, such as `1.34.3`. */
  readonly version: string;
  /** The path of an administrator's kubeconfig. */
  readonly kubeconfig: string;
  private readonly etcd: string;
  protected readonly daemons = new Map<string, Daemon>();
  private readonly dismissJanitor: () => void;

  constructor(
    protected readonly setup: Setup,
    /** Further flags for every start of the API server. */
    private readonly flags: string[],
    private readonly env?: NodeJS.ProcessEnv,
  ) {
    this.dir = setup.dir;
    this.version = setup.version;
    this.server = `https://127.0.0.1:${setup.ports.api}`;
    this.etcd = `http://127.0.0.1:${setup.ports.etcd}`;
    this.kubeconfig = join(this.dir, 'admin.kubeconfig');
    this.dismissJanitor = removeAfterExit(this.dir);
  }

  get admin(): TokenAccess {
    return this.access(this.setup.credentials.adminToken);
  }

  async start(): Promise<void> {
    const { credentials, ports } = this.setup;
    await writeKubeconfig(this.kubeconfig, this.access(credentials.adminToken));
    const etcd = this.launch('etcd', etcdFlags(this.dir, this.etcd, `http://127.0.0.1:${ports.peer}`));
    await etcd.until(async () => (await fetch(`${this.etcd}/health`)).text());
    await this.startApiServer();
  }

  async tokenFor(namespace: string, serviceAccount: string): Promise<string> {
    const tokens = `/api/v1/namespaces/${namespace}/serviceaccounts/${serviceAccount}/token`;
    const answer = await this.request(tokens, { spec: { expirationSeconds: TOKEN_SECONDS } });
    return (JSON.parse(answer) as { status: { token: string } }).status.token;
  }

  /** The path of a kubeconfig with a real token of that ServiceAccount. */
  async kubeconfigFor(
    namespace: string,
    serviceAccount: string,
    { server = this.server }: { server?: string } = {},
  ): Promise<string> {
    const token = await this.tokenFor(namespace, serviceAccount);
    const path = join(this.dir, `${randomUUID()}.kubeconfig`);
    return writeKubeconfig(path, { ...this.access(token), server });
  }

  /** Resolves once the API server is ready, on the same port and data as before. */
  async startApiServer(extraFlags: string[] = []): Promise<void> {
    const { credentials, ports } = this.setup;
    const flags = [
      ...apiServerFlags(this.version, this.etcd, ports.api),
      ...credentials.flags,
      ...this.flags,
      ...extraFlags,
    ];
    await this.launch('kube-apiserver', flags).until(async () => {
      await this.request('/readyz');
      await this.request('/api/v1/namespaces/default');
    });
  }

  /** Takes the object with this resourceVersion out of etcd, past every finalizer and webhook. */
  async erase(resourceVersion: string): Promise<void> {
    const { kvs = [] } = await this.callEtcd('range', {
      key: btoa('/registry/'),
      range_end: btoa('/registry0'),
      keys_only: true,
      min_mod_revision: resourceVersion,
      max_mod_revision: resourceVersion,
    });
    for (const { key } of kvs) await this.callEtcd('deleterange', { key });
  }

  /** Puts an object into etcd as it is, with its uid and status, past all validation and admission. */
  async plant(key: string, object: object): Promise<void> {
    const base64 = (text: string): string => Buffer.from(text).toString('base64');
    await this.callEtcd('put', { key: base64(key), value: base64(printJson(object)) });
  }

  async stop(): Promise<void> {
    await Promise.all([...this.daemons.values()].map((daemon) => daemon.stop()));
    await rm(this.dir, { recursive: true, force: true });
    this.dismissJanitor();
  }

  private async callEtcd(method: string, body: object): Promise<{ kvs?: { key: string }[] }> {
    const response = await fetch(`${this.etcd}/v3/kv/${method}`, {
      method: 'POST',
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`etcd answered ${response.status}: ${await response.text()}`);
    return (await response.json()) as { kvs?: { key: string }[] };
  }

  /** Starts `program` unless it is running. */
  protected launch(program: string, flags: string[]): Daemon {
    const known = this.daemons.get(program);
    if (known?.running) return known;
    const daemon = new Daemon(join(this.setup.bin, program), flags, join(this.dir, `${program}.log`), {
      env: this.env,
    });
    this.daemons.set(program, daemon);
    return daemon;
  }

  protected access(token: string): TokenAccess {
    return { server: this.server, ca: this.setup.credentials.ca, token };
  }

  /** A GET, or with a body a POST. Starting kubectl for each would take the CPU from the servers. */
  protected request(path: string, body?: object): Promise<string> {
    const { transport } = clientWith(this.admin);
    return transport
      .stream({ method: body ? 'POST' : 'GET', path, body, timeout: 10_000 }, text)
      .finally(() => transport.close());
  }
}
