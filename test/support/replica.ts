import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { expect } from 'chai';
import { freePort, ROOT } from '../../hack/control-plane/index.js';
import { NAMESPACE } from './cluster.js';
import { eventually } from './wait.js';

export const BIN = join(ROOT, 'dist/webhookset.js');

/** Runs the built command to its end. */
export async function webhookset(args, { env = {}, input = '', cwd = undefined } = {}) {
  const child = spawn(process.execPath, [BIN, ...args], { cwd, env: { PATH: process.env.PATH, ...env } });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'])
    child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  child.stdin.on('error', () => {}).end(input);
  const [status] = await once(child, 'close');
  return { status, ...output };
}

/** The built operator as a process, under its ServiceAccount's RBAC. */
export class Replica {
  log = '';

  /** Options: `bin`, `args`, `env`, `identity`, `externalPort` (of a balancer in front), `server` (a proxy to the API server). */
  static async start(cluster, options = {}) {
    const { namespace = NAMESPACE, server } = options;
    const kubeconfig = await cluster.plane.kubeconfigFor(namespace, 'webhookset', { server });
    const ports = { webhookPort: await freePort(), healthPort: await freePort() };
    const replica = new Replica({
      identity: cluster.unique('replica'),
      namespace,
      kubeconfig,
      ...ports,
      ...options,
    });
    await replica.start();
    return replica;
  }

  constructor(options) {
    Object.assign(this, { bin: BIN, args: [], drainTime: '0s', logLevel: 'debug' }, options);
  }

  /** Also starts it again after `stop`, with the same identity and ports. */
  async start() {
    const flags = {
      kubeconfig: this.kubeconfig,
      namespace: this.namespace,
      identity: this.identity,
      'webhook-address': `127.0.0.1:${this.webhookPort}`,
      'health-address': `127.0.0.1:${this.healthPort}`,
      'external-address': `localhost:${this.externalPort ?? this.webhookPort}`,
      'drain-time': this.drainTime,
      'log-level': this.logLevel,
    };
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    const child = (this.child = spawn(process.execPath, [this.bin, 'run', ...args, ...this.args], {
      stdio: ['ignore', 'ignore', 'pipe'],
      env: { ...process.env, ...this.env },
    }));
    const kill = () => child.kill('SIGKILL');
    process.on('exit', kill);
    this.exited = once(child, 'close').finally(() => process.off('exit', kill));
    child.stderr.setEncoding('utf8').on('data', (text) => (this.log += text));
    await eventually(async () => this.running && expect((await this.get('/readyz')).status).to.equal(200));
    if (!this.running) throw new Error(`the operator exited:\n${this.log}`);
  }

  get running() {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  async get(path) {
    const response = await fetch(`http://127.0.0.1:${this.healthPort}${path}`, {
      headers: { connection: 'close' },
    });
    return { status: response.status, text: await response.text() };
  }

  /** The log's entries so far. Every line must be JSON. */
  entries() {
    return this.log
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  }

  /** Resolves to the exit status. */
  async stop(signal = 'SIGTERM') {
    this.child.kill('SIGCONT');
    this.child.kill(signal);
    return (await this.exited)[0];
  }
}
