import type { Installation } from '../../api/guard.js';
import { containerBudget, MIB } from '../../common/budget.js';
import { systemClock as clock } from '../../common/clock.js';
import type { Logger } from '../../common/logger.js';
import type { Settings } from '../../controllers/context.js';
import { threadMemory, watchMemory } from '../../operator/modules/memory.js';
import type { ModuleThread, StartModule } from '../../operator/modules/protocol.js';
import type { ControlSide, ServingSide } from '../../operator/replica.js';
import type { ListThread } from '../../operator/threads/lists.js';
import { Crash, Thread } from '../../operator/threads/thread.js';
import type { ModuleSource } from '../../plugins/module.js';
import { controlHeap, listHeap, pluginHeap } from '../heap.js';
import type { Credentials } from '../../kube/kubeconfig/access.js';

export interface ControlSettings extends Installation {
  kubeconfig?: string;
  identity: string;
  controllers: string[];
  externalAddress?: Settings['external'];
  verifiesCallers: boolean;
  drainTime: number;
  logLevel: string;
}

export interface PluginSettings {
  source: ModuleSource;
  flags: Record<string, string>;
  /** Absent unless the thread is a replica's. */
  credentials?: Credentials;
  /** For `check` and `migrate`. */
  forCommand?: true;
  logLevel: string;
}

export interface ControlThread {
  /** Reads the kubeconfig, and runs its exec plugin. */
  connect(): Promise<Credentials>;
  control: (serving: ServingSide) => ControlSide;
  crashed: Promise<Crash>;
  stop(): void;
}

// The build puts each thread's entry point in dist/chunks, beside the chunk that this code is in.
const entryOf = (name: string): URL => new URL(`./${name}.js`, import.meta.url);

// As long as the liveness probe waits for the main thread.
const CONTROL_TIMEOUT = 60_000;
// Leaves time to answer again within 10 s.
const PLUGIN_TIMEOUT = 8000;

export function startControlThread(settings: ControlSettings, logger: Logger): ControlThread {
  let onCrash: (crash: Crash) => void;
  const crashed = new Promise<Crash>((resolve) => (onCrash = resolve));
  const thread = new Thread<ControlSide & Pick<ControlThread, 'connect'>>({
    name: 'the control thread',
    entry: entryOf('control'),
    settings,
    heap: controlHeap(containerBudget()),
    livenessTimeout: CONTROL_TIMEOUT,
    onCrash: (crash) => onCrash(crash),
    clock,
    logger,
  });
  const { channel } = thread;
  const control = (serving: ServingSide): ControlSide => {
    channel.offer(serving);
    // These fail only once the thread has crashed, and the drain goes on without it.
    return {
      start: () => channel.call('start'),
      stepDown: () => channel.call('stepDown').catch(() => undefined),
      stop: () => channel.call('stop').catch(() => undefined),
      metrics: () => channel.call('metrics').catch(() => ''),
      pluginCrashed: (...args) => channel.notify('pluginCrashed', ...args),
      shadowsCounted: (tallies) => channel.notify('shadowsCounted', tallies),
      handlerFailing: (...args) => channel.notify('handlerFailing', ...args),
    };
  };
  return { connect: () => channel.call('connect'), control, crashed, stop: () => thread.stop() };
}

export const startListThread = (logger: Logger): ListThread =>
  new Thread({
    name: 'the thread for long lists',
    entry: entryOf('lists'),
    settings: undefined,
    heap: listHeap(containerBudget()),
    livenessTimeout: CONTROL_TIMEOUT,
    onCrash: ({ message, trace }) => logger.error('A conversion crashed', { error: message, stack: trace }),
    clock,
    logger,
  });

export const pluginThreads =
  (settings: Omit<PluginSettings, 'source'>, logger: Logger): StartModule =>
  (source, onCrash) => {
    const name = `plugin module ${source.name}`;
    const thread: ModuleThread = new Thread({
      name,
      entry: entryOf('plugin'),
      settings: { ...settings, source },
      heap: pluginHeap(containerBudget()),
      livenessTimeout: PLUGIN_TIMEOUT,
      onCrash,
      clock,
      logger,
    });
    thread.channel.offer({
      cannotLoad: (message: string) => thread.crash(new Crash('load', message)),
      print: (text: string) => void process.stderr.write(text),
    });
    const mib = containerBudget().oneModule / MIB;
    const unwatch = watchMemory({
      limit: mib * MIB,
      resident: () => process.memoryUsage.rss(),
      own: threadMemory,
      ask: (limit) => thread.channel.call('holdsMoreThan', limit),
      onExceeded: () =>
        thread.crash(new Crash('memory', `${name} ran out of memory (its limit is ${mib} MiB)`)),
      clock,
    });
    thread.ended.addEventListener('abort', unwatch);
    return thread;
  };

export const commandThreads = (logger: Logger): StartModule =>
  pluginThreads({ flags: {}, logLevel: 'error', forCommand: true }, logger);
