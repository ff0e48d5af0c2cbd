import { writeFile } from 'node:fs/promises';
import { join, parse } from 'node:path';
import { pathToFileURL } from 'node:url';
import { DEFAULT_INSTALLATION } from '../api/names.js';
import type { ControlPlane } from '../control-plane/control-plane.js';
import { HeldAccount } from '../control-plane/held-account.js';
import { LocalOperator } from '../control-plane/operator.js';
import type { Surroundings } from '../control-plane/process.js';
import type { Store } from '../control-plane/store.js';
import { crds } from '../kube/resources.js';
import { type Diagnostic, printDiagnostic } from '../manifests/diagnostic.js';
import { Fixtures } from './fixtures.js';
import { installation } from './install.js';
import { failedCallsIn, loadFailureIn } from './plugin-log.js';

export interface BuiltModule {
  name: string;
  code: string;
}

export interface OperatorSettings {
  /** Where the installed package is, with its manifests and its command. */
  packageRoot: string;
  /** The modules of plugins: what `run` would load, or code, which is read at each start. */
  modules: (string | BuiltModule)[];
  allowPluginCode?: boolean;
  /** For the operator's command line. */
  pluginFlags: string[];
  env: NodeJS.ProcessEnv;
  cwd: string;
}

/** A client in a plugin or a server finds this cluster, and never the user's. */
export const withCluster = ({ env, cwd }: OperatorSettings, KUBECONFIG: string): Surroundings => ({
  env: { ...env, KUBECONFIG, KUBERNETES_SERVICE_HOST: undefined, KUBERNETES_SERVICE_PORT: undefined },
  cwd,
});

/** The operator on a throwaway control plane, under the shipped RBAC. */
export class SandboxOperator {
  /** Whether it has been let into the cluster. */
  released = false;
  private readonly account: HeldAccount;
  private process?: LocalOperator;
  private closed = false;

  constructor(
    private readonly plane: ControlPlane,
    private readonly settings: OperatorSettings,
  ) {
    this.account = new HeldAccount(plane, DEFAULT_INSTALLATION);
  }

  /** Lets it load while the control plane starts. */
  async prepare(): Promise<void> {
    const { kubeconfig } = this.account;
    const { packageRoot, modules, allowPluginCode, pluginFlags } = this.settings;
    await this.account.hold();
    this.process = await LocalOperator.prepare({
      command: join(packageRoot, 'dist/webhookset.js'),
      kubeconfig,
      flags: [
        ...pluginFlags,
        ...modules.map((module) => `--plugin=${typeof module === 'string' ? module : this.fileOf(module)}`),
        ...(allowPluginCode ? ['--allow-plugin-code'] : []),
      ],
      log: join(this.plane.dir, 'operator.log'),
      ...withCluster(this.settings, kubeconfig),
    });
    // A module may use the cluster as it loads, or be edited before the first run.
    if (modules.length === 0 && !this.closed) this.process.launch();
  }

  /** Applies the shipped manifests once the control plane has `started`. */
  async install(store: Store, started?: Promise<void>): Promise<void> {
    const [shipped] = await Promise.all([installation(this.settings.packageRoot), started]);
    // Each CRD takes longer than all the rest, and nothing here needs another.
    const definitions = shipped.filter(({ object }) => object.kind === crds.kind);
    const parts = [...definitions.map((one) => [one]), shipped.filter((one) => !definitions.includes(one))];
    const installer = new Fixtures(store, 'webhookset-install');
    const [refusal] = (await Promise.all(parts.map((part) => installer.apply(part)))).flat();
    if (refusal) throw new Error(`cannot install the operator: ${printDiagnostic(refusal).trimEnd()}`);
  }

  /** Resolves once it is ready. */
  async start(): Promise<void> {
    if (!this.released) await this.account.release();
    this.released = true;
    for (const module of this.settings.modules)
      if (typeof module !== 'string') await writeFile(this.fileOf(module), module.code);
    await this.process?.start();
  }

  /** Why it has ended, or why a module did not load. The operator would retry that, but the files stay as they are. */
  get crash(): Error | undefined {
    const { modules } = this.settings;
    let failure = modules.length > 0 ? loadFailureIn(this.process?.lines() ?? []) : undefined;
    for (const module of modules)
      if (typeof module !== 'string') failure = failure?.replace(this.fileOf(module), () => module.name);
    return this.process?.crash ?? (failure ? new Error(failure) : undefined);
  }

  /** Where plugins have thrown since its last start. */
  failedCalls(): Diagnostic[] {
    const ownUrl = pathToFileURL(join(this.settings.packageRoot, 'dist/')).href;
    return failedCallsIn(this.process?.lines() ?? [], ownUrl);
  }

  /** It hands in its Leases, for the next `start`. */
  async stop(): Promise<void> {
    await this.process?.stop('SIGTERM');
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.process?.stop();
  }

  private fileOf(module: BuiltModule): string {
    return join(this.plane.dir, `${parse(module.name).name}.${this.settings.modules.indexOf(module)}.mjs`);
  }
}
