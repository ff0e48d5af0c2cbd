import { freePort } from './ports.js';
import { Daemon, type Surroundings } from './process.js';

export interface LocalOperatorOptions extends Surroundings {
  /** The path of webhookset.js. */
  command: string;
  kubeconfig: string;
  log: string;
  /** Further flags of `run`. */
  flags?: string[];
}

/** The operator as a child process that the API server reaches on loopback. It keeps its ports across restarts. */
export class LocalOperator {
  private daemon?: Daemon;

  static async prepare(options: LocalOperatorOptions): Promise<LocalOperator> {
    return new LocalOperator(options, await freePort(), await freePort());
  }

  private constructor(
    private readonly options: LocalOperatorOptions,
    private readonly webhookPort: number,
    private readonly healthPort: number,
  ) {}

  /** Resolves once it is ready. */
  async start(): Promise<Daemon> {
    const daemon = this.launch();
    await daemon.until(async () => {
      const url = `http://127.0.0.1:${this.healthPort}/readyz`;
      const response = await fetch(url, { signal: AbortSignal.timeout(5000) });
      if (!response.ok) throw new Error(`/readyz answered ${response.status}`);
    });
    return daemon;
  }

  /** Starts the process unless it is running. */
  launch(): Daemon {
    if (this.daemon?.running) return this.daemon;
    const { command, kubeconfig, log, flags = [], env, cwd } = this.options;
    // Of two flags, the later wins.
    const args = [
      '--log-level=warn',
      ...flags,
      `--kubeconfig=${kubeconfig}`,
      '--namespace=webhookset-system',
      '--service-account=webhookset',
      `--webhook-address=127.0.0.1:${this.webhookPort}`,
      `--external-address=localhost:${this.webhookPort}`,
      `--health-address=127.0.0.1:${this.healthPort}`,
      '--drain-time=0s',
      // A case waits until this one API server knows the kind.
      '--param-kind-delay=0s',
    ];
    this.daemon = new Daemon(process.execPath, [command, 'run', ...args], log, {
      env,
      cwd,
      title: 'the operator',
    });
    return this.daemon;
  }

  /** Why it has ended, if it has. */
  get crash(): Error | undefined {
    return this.daemon && !this.daemon.running ? this.daemon.failure('exited') : undefined;
  }

  /** What it has logged since its last start. */
  lines(): string[] {
    return this.daemon?.lines() ?? [];
  }

  /** With SIGTERM it hands in its Leases, unless a plugin keeps it busy for too long. */
  async stop(signal?: 'SIGTERM'): Promise<void> {
    const timer = setTimeout(() => void this.daemon?.stop(), 10_000);
    await this.daemon?.stop(signal);
    clearTimeout(timer);
    this.daemon = undefined;
  }
}
