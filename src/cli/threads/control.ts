// The entry point of the control thread.
import { getPriority, setPriority } from 'node:os';
import { workerData } from 'node:worker_threads';
import { Registry } from 'prom-client';
import { systemClock } from '../../common/clock.js';
import { controllers } from '../../controllers/registry.js';
import { createOperator } from '../../operator/operator.js';
import type { ServingSide } from '../../operator/replica.js';
import { Channel } from '../../operator/threads/channel.js';
import { type LogSink, threadLogger } from '../../operator/threads/log.js';
import type { ThreadData } from '../../operator/threads/thread.js';
import { credentialsOf, requireKubeConfig, signIn } from '../../kube/kubeconfig/connect.js';
import type { Credentials } from '../../kube/kubeconfig/access.js';
import { letHeapShrink } from '../heap.js';
import type { ControlSettings } from './start.js';

// At this niceness, the thread gets a quarter of a core that it shares with a busy one: calls go first, and heartbeats
// still go out.
const NICENESS = 3;
const LOWEST_PRIORITY = 19;

const { port, settings } = workerData as ThreadData<ControlSettings>;
const main = new Channel<ServingSide & LogSink>(port);

const serving: ServingSide = {
  listen: () => main.call('listen'),
  check: (...args) => main.call('check', ...args),
  serve: (version) => main.call('serve', version),
  withdraw: (path) => main.notify('withdraw', path),
  openPath: (path) => main.notify('openPath', path),
  closePath: (path) => main.notify('closePath', path),
  setCertificate: (serverName, pair) => main.notify('setCertificate', serverName, pair),
  deleteCertificate: (serverName) => main.notify('deleteCertificate', serverName),
  setReady: () => main.notify('setReady'),
  setTime: (now) => main.notify('setTime', now),
};

main.offer({
  async connect(): Promise<Credentials> {
    const kubeConfig = await signIn(requireKubeConfig(settings.kubeconfig, process.env));
    main.offer(
      createOperator(serving, {
        ...settings,
        kubeConfig,
        controllers: controllers.filter(({ name }) => settings.controllers.includes(name)),
        clock: systemClock,
        logger: threadLogger(main, settings.logLevel),
        registry: new Registry(),
      }),
    );
    return credentialsOf(kubeConfig);
  },
});

letHeapShrink();

// Only Linux has a priority for each thread. Elsewhere this would lower the whole process.
if (process.platform === 'linux') {
  try {
    setPriority(Math.min(getPriority() + NICENESS, LOWEST_PRIORITY));
  } catch (error) {
    threadLogger(main, settings.logLevel).warn('Cannot lower the priority of the controllers', {
      error: String(error),
    });
  }
}
