import { rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Installation } from '../api/guard.js';
import type { ControlPlane } from './control-plane.js';
import { writeKubeconfig } from './credentials.js';

const API_VERSION = 'client.authentication.k8s.io/v1';
const PRINT_ONCE_THERE = 'until [ -s "$1" ]; do sleep 0.05; done; cat "$1"';

/** The operator's kubeconfig. Its sign-in waits for `release`, so the operator can load before the API server is up. */
export class HeldAccount {
  readonly kubeconfig: string;
  private readonly credential: string;

  constructor(
    private readonly plane: ControlPlane,
    private readonly installation: Installation,
  ) {
    this.kubeconfig = join(plane.dir, 'operator.kubeconfig');
    this.credential = join(plane.dir, 'operator.credential');
  }

  async hold(): Promise<void> {
    const { server, ca } = this.plane.admin;
    const args = ['-c', PRINT_ONCE_THERE, 'sh', this.credential];
    const exec = { apiVersion: API_VERSION, command: 'sh', args, interactiveMode: 'Never' };
    await writeKubeconfig(this.kubeconfig, { server, ca, exec });
  }

  /** Whoever reads the kubeconfig from now on finds the token itself. */
  async release(): Promise<void> {
    const token = await this.plane.tokenFor(this.installation.namespace, this.installation.serviceAccount);
    const plain = await writeKubeconfig(`${this.kubeconfig}.new`, { ...this.plane.admin, token });
    await rename(plain, this.kubeconfig);
    const credential = { apiVersion: API_VERSION, kind: 'ExecCredential', status: { token } };
    await writeFile(this.credential, JSON.stringify(credential), { mode: 0o600 });
  }
}
