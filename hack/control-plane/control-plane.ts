import { rejects } from 'node:assert';
import { randomUUID } from 'node:crypto';
import { join, resolve } from 'node:path';
import { API_VERSION, KIND } from '../../src/api/webhookset.js';
import { ControlPlane as Servers, prepare, type Setup } from '../../src/control-plane/control-plane.js';
import { writeKubeconfig } from '../../src/control-plane/credentials.js';
import { NO_SERVICE_ACCOUNT_ADMISSION } from '../../src/control-plane/flags.js';
import { run } from '../../src/control-plane/process.js';
import { ROOT } from '../files.js';
import { binaries } from './binaries.js';

export interface ControlPlaneOptions {
  /** Whether `install` starts kube-controller-manager. Default: true. */
  controllerManager?: boolean;
  /** Run beside the garbage collector and the namespace and service account controllers. */
  extraControllers?: string[];
  /** Whether a Pod gets, and so needs, a ServiceAccount, as in a real cluster. Default: false. */
  serviceAccountAdmission?: boolean;
}

const CONTROLLERS = ['garbage-collector-controller', 'namespace-controller', 'serviceaccount-controller'];

const controllerManagerFlags = (dir: string, kubeconfig: string, extra: string[]): string[] => [
  `--kubeconfig=${kubeconfig}`,
  `--controllers=${[...CONTROLLERS, ...extra].join(',')}`,
  `--flex-volume-plugin-dir=${join(dir, 'volume-plugins')}`,
  '--use-service-account-credentials',
  '--leader-elect=false',
  '--secure-port=0',
  '--kube-api-qps=1000',
  '--kube-api-burst=2000',
];

/** Starts a throwaway etcd and kube-apiserver on loopback. They end with this process at the latest. */
export async function startControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  const plane = new ControlPlane(await prepare(await binaries()), options);
  try {
    await plane.start();
  } catch (error) {
    await plane.stop();
    throw error;
  }
  return plane;
}

/** Adds what only this repository needs: kubectl, the garbage collector, and ways to break the servers. */
export class ControlPlane extends Servers {
  private collector?: Promise<void>;

  constructor(
    setup: Setup,
    private readonly options: ControlPlaneOptions,
  ) {
    super(setup, options.serviceAccountAdmission ? [] : [NO_SERVICE_ACCOUNT_ADMISSION]);
  }

  /** Runs kubectl as the administrator. */
  kubectl(args: string[], { input }: { input?: string } = {}): Promise<string> {
    const flags = [`--kubeconfig=${this.kubeconfig}`, `--cache-dir=${join(this.dir, 'kubectl-cache')}`];
    return run(join(this.setup.bin, 'kubectl'), [...flags, ...args], input);
  }

  /** Applies a kustomization, given by its path from the repository's root. */
  async install(kustomization = 'config/default'): Promise<void> {
    await this.kubectl(['apply', '--kustomize', resolve(ROOT, kustomization)]);
    await this.installed();
  }

  /** Waits for the CRDs of an install, and starts the garbage collector. */
  async installed(): Promise<void> {
    await this.kubectl(['wait', '--for=condition=Established', '--timeout=60s', 'crd', '--all']);
    // Only now: a running collector takes up to 30 seconds to notice a new CRD.
    if (this.options.controllerManager ?? true) await (this.collector ??= this.startControllerManager());
  }

  /** Kills the API server, as a crash would. */
  async stopApiServer(): Promise<void> {
    await this.daemons.get('kube-apiserver')?.stop();
  }

  /** Stops the API server and etcd, hands etcd's data directory to `step`, and starts both again. */
  async withEtcdStopped(step: (dataDir: string) => Promise<void>): Promise<void> {
    await this.stopApiServer();
    await this.daemons.get('etcd')?.stop();
    await step(join(this.dir, 'etcd'));
    await this.start();
  }

  private async startControllerManager(): Promise<void> {
    const kubeconfig = await writeKubeconfig(
      join(this.dir, 'controller-manager.kubeconfig'),
      this.access(this.setup.credentials.controllerManagerToken),
    );
    // The collector works once it has deleted an object whose WebhookSet does not exist.
    const name = 'collector-canary';
    const configMaps = '/api/v1/namespaces/default/configmaps';
    const ownerReferences = [{ apiVersion: API_VERSION, kind: KIND, name, uid: randomUUID() }];
    await this.request(configMaps, { metadata: { name, ownerReferences } });

    const flags = controllerManagerFlags(this.dir, kubeconfig, this.options.extraControllers ?? []);
    await this.launch('kube-controller-manager', flags).until(() =>
      rejects(this.request(`${configMaps}/${name}`), { code: 404 }),
    );
  }
}
