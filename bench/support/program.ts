import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { freePort, ROOT } from '../../hack/control-plane/index.js';
import { NAMESPACE } from '../../test/support/cluster.js';
import { BIN } from '../../test/support/replica.js';
import { eventually } from '../../test/support/wait.js';

// As in the Dockerfile, and for the floor and the peers too.
const IMAGE_ENV = { MALLOC_ARENA_MAX: '2' };

export const programPath = (name) => join(ROOT, 'bench/programs', name);

/** A Node process that answers the questions of programs/probe.js, and ends with this one at the latest. */
export class Program {
  log = '';

  constructor(path, { args = [], env = {} } = {}) {
    const execArgv = ['--expose-gc', '--import', programPath('probe.js')];
    this.child = fork(path, args, { execArgv, env: { ...IMAGE_ENV, ...env }, silent: true });
    for (const stream of [this.child.stdout, this.child.stderr])
      stream.on('data', (text) => (this.log = (this.log + text).slice(-4000)));
    this.exited = once(this.child, 'close');
  }

  /** Resolves to the next message, unless the process ends first. */
  async next() {
    const [message] = await Promise.race([once(this.child, 'message'), this.exited.then(() => [])]);
    if (!message) throw new Error(`${this.child.spawnargs.join(' ')} exited:\n${this.log}`);
    return message;
  }

  async ask(question) {
    this.child.send(question);
    return (await this.next()).answer;
  }

  /** Repeats `check` until it passes. A failure shows the end of the log. */
  until(check) {
    return eventually(check, 60_000).catch((cause) => {
      throw new Error(`${cause.message}\n${this.log}`, { cause });
    });
  }

  async stop() {
    this.child.kill();
    await this.exited;
  }
}

/** The built operator, under the shipped RBAC and with its default logging. */
export class Operator extends Program {
  /** Options: `args`, `kubeconfig`, `port`, and `externalPort` to be reached through another replica. */
  static async start(cluster, options = {}) {
    const operator = new Operator({
      identity: cluster.unique('replica'),
      kubeconfig: options.kubeconfig ?? (await cluster.plane.kubeconfigFor(NAMESPACE, 'webhookset')),
      port: await freePort(),
      healthPort: await freePort(),
      ...options,
    });
    await operator.until(() => operator.get('/readyz'));
    return operator;
  }

  constructor(options) {
    const { identity, kubeconfig, port, healthPort, externalPort = port, args = [] } = options;
    super(BIN, {
      args: [
        'run',
        `--kubeconfig=${kubeconfig}`,
        `--identity=${identity}`,
        `--webhook-address=127.0.0.1:${port}`,
        `--health-address=127.0.0.1:${healthPort}`,
        `--external-address=localhost:${externalPort}`,
        '--drain-time=0s',
        ...args,
      ],
    });
    Object.assign(this, { options, port });
  }

  async get(path) {
    const url = `http://127.0.0.1:${this.options.healthPort}${path}`;
    const response = await fetch(url, { headers: { connection: 'close' } });
    if (!response.ok) throw new Error(`${path} answered ${response.status}`);
    return response.text();
  }
}
