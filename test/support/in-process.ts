import { Writable } from 'node:stream';
import { Registry } from 'prom-client';
import { freePort } from '../../hack/control-plane/index.js';
import { requireKubeConfig } from '../../src/kube/kubeconfig/connect.js';
import { createLogger } from '../../src/cli/logging.js';
import { systemClock } from '../../src/common/clock.js';
import { ClusterClock } from '../../src/common/cluster-clock.js';
import { controllers } from '../../src/controllers/registry.js';
import { createOperator } from '../../src/operator/operator.js';
import { startReplica } from '../../src/operator/replica.js';
import { pluginRegistry } from '../../src/plugins/builtin.js';
import { NAMESPACE } from './cluster.js';

/** Both sides of a replica on the test's thread, for what no flag can set: a clock, a controller, a shorter watch. */
export async function inProcess(t, { kubeconfig = undefined, ...options } = {}) {
  const port = options.port ?? (await freePort());
  const registry = new Registry();
  const identity = t.cluster.unique('in-process');
  const settings = {
    kubeConfig: requireKubeConfig(
      kubeconfig ?? (await t.cluster.plane.kubeconfigFor(NAMESPACE, 'webhookset')),
      {},
    ),
    namespace: NAMESPACE,
    serviceAccount: 'webhookset',
    identity,
    controllers,
    plugins: pluginRegistry([]),
    flags: {},
    webhookAddress: { host: '127.0.0.1', port },
    healthAddress: { host: '127.0.0.1', port: 0 },
    externalAddress: { host: 'localhost', port },
    clock: systemClock,
    logger: createLogger('error', new Writable({ write: (_chunk, _encoding, done) => done() })),
    ...options,
  };
  const operator = await startReplica({
    ...settings,
    clock: new ClusterClock(settings.clock),
    access: settings.kubeConfig,
    modules: [],
    registry: new Registry(),
    control: (serving) => createOperator(serving, { ...settings, registry }),
  });
  t.finally(() => operator.stop());
  return { ...operator, identity, registry };
}

export const clockAhead = (ms) => ({ ...systemClock, now: () => Date.now() + ms });
