import { once } from 'node:events';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { join } from 'node:path';
import type { WebhookSet } from '../../api/webhookset.js';
import { tlsSource } from '../../api/webhook.js';
import { freePort } from '../../control-plane/ports.js';
import { Daemon, type Surroundings } from '../../control-plane/process.js';
import { pathOf, type Secret, secrets } from '../../kube/resources.js';
import type { PlaneApi } from '../../control-plane/api.js';
import { webhookStatusOf } from '../../model/summary.js';
import type { LocalService } from '../../sandbox/plan.js';

export interface BackendCommand {
  namespace: string;
  name: string;
  command: string;
}

/** A user's own server, run on this machine in place of the pods behind a Service. */
export class Backend implements LocalService {
  readonly namespace: string;
  readonly name: string;
  private daemon?: Daemon;

  static async prepare(given: BackendCommand, dir: string, surroundings: Surroundings): Promise<Backend> {
    return new Backend(given, await freePort(), join(dir, `${given.namespace}.${given.name}`), surroundings);
  }

  private constructor(
    private readonly given: BackendCommand,
    readonly port: number,
    private readonly tlsDir: string,
    private readonly surroundings: Surroundings,
  ) {
    this.namespace = given.namespace;
    this.name = given.name;
  }

  serves(service?: { namespace?: unknown; name?: unknown }): boolean {
    return service?.namespace === this.namespace && service.name === this.name;
  }

  /** Starts the server once its Secret exists, as a kubelet would, and resolves to whether it listens. */
  async start(api: PlaneApi, sets: WebhookSet[]): Promise<boolean> {
    if (this.daemon) return true;
    const data = await this.secretData(api, sets);
    if (!data) return false;
    await rm(this.tlsDir, { recursive: true, force: true });
    await mkdir(this.tlsDir);
    for (const [key, value] of Object.entries(data))
      await writeFile(join(this.tlsDir, key), Buffer.from(value, 'base64'), { mode: 0o600 });

    const env = {
      ...this.surroundings.env,
      PORT: String(this.port),
      TLS_DIR: this.tlsDir,
      TLS_CERT_FILE: join(this.tlsDir, 'tls.crt'),
      TLS_KEY_FILE: join(this.tlsDir, 'tls.key'),
    };
    const title = `the backend ${this.namespace}/${this.name}`;
    this.daemon = new Daemon('sh', ['-c', this.given.command], `${this.tlsDir}.log`, {
      ...this.surroundings,
      env,
      title,
    });
    await this.daemon.until(async () => {
      const socket = connect(this.port, '127.0.0.1');
      await once(socket, 'connect').catch(() => {
        throw new Error(`nothing listens on 127.0.0.1:$PORT, which is ${this.port}`);
      });
      socket.destroy();
    });
    return true;
  }

  /** Why it has ended, if it has. */
  get crash(): Error | undefined {
    return this.daemon && !this.daemon.running ? this.daemon.failure('exited') : undefined;
  }

  async stop(): Promise<void> {
    await this.daemon?.stop();
    this.daemon = undefined;
  }

  /** Empty for a server that brings its own certificate, and undefined while the Secret is awaited. */
  private async secretData(api: PlaneApi, sets: WebhookSet[]): Promise<Record<string, string> | undefined> {
    for (const { spec, status } of sets) {
      for (const webhook of spec.webhooks) {
        if (!this.serves(webhook.service) || !['Issued', 'Secret'].includes(tlsSource(webhook) ?? ''))
          continue;
        const name = webhook.tls?.secretName ?? webhookStatusOf({ status }, webhook.name)?.secretName;
        return name ? (await api.get<Secret>(pathOf(secrets, this.namespace, name)))?.data : undefined;
      }
    }
    return {};
  }
}
