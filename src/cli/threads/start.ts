import type { Installation } from '../../api/guard.js';
import { containerBudget } from '../../common/budget.js';
import { systemClock as clock } from '../../common/clock.js';
import type { Logger } from '../../common/logger.js';
import type { Settings } from '../../controllers/context.js';
import { MemoryWatch, threadMemory } from '../../operator/modules/memory.js';
import type { ModuleThread, StartModule } from '../../operator/modules/protocol.js';
import type { ControlSide, ServingSide } from '../../operator/replica.js';
import type { ListThread } from '../../operator/threads/lists.js';
import { pageFaultsIn } from '../../operator/threads/faults.js';
import { LogQuota } from '../../operator/threads/quota.js';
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
  paramKindDelay: number;
  moduleLimits?: Settings['moduleLimits'];
  logLevel: string;
}

export interface PluginSettings {
  source: ModuleSource;
  flags: Record<string, string>;
  /** Absent unless the thread is a replica's. */
  credentials?: Credentials;
  /** For `check` and `migrate`. */
  forCommand?: true;
  logQuota: LogQuota['shared'];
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
// Until the module's own code runs, nothing can hang.
const PLUGIN_START_TIMEOUT = 60_000;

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

export function pluginThreads(
  settings: Omit<PluginSettings, 'source' | 'logQuota'>,
  logger: Logger,
): StartModule {
  const budget = containerBudget();
  const memory = new MemoryWatch({
    budget,
    resident: () => process.memoryUsage.rss(),
    own: threadMemory,
    pageFaults: () => process.resourceUsage().minorPageFault,
    clock,
  });
  return (source, onCrash, onLinesDropped) => {
    const name = `plugin module ${source.name}`;
    const quota = new LogQuota();
    const stopRenewing = quota.renew(budget.log, clock, (lines) => {
      logger.warn('A plugin module logs too much', { module: source.name, droppedLines: lines });
      onLinesDropped?.(lines);
    });
    const thread: ModuleThread = new Thread({
      name,
      entry: entryOf('plugin'),
      settings: { ...settings, source, logQuota: quota.shared } satisfies PluginSettings,
      heap: pluginHeap(budget),
      livenessTimeout: PLUGIN_TIMEOUT,
      startTimeout: PLUGIN_START_TIMEOUT,
      onCrash,
      clock,
      logger,
    });
    let pageFaults = (): number | undefined => 0;
    thread.channel.offer({
      started: (folder?: string) => void (pageFaults = () => (folder ? pageFaultsIn(folder) : undefined)),
      running: () => thread.running(),
      cannotLoad: (message: string) => thread.crash(new Crash('load', message)),
      print: (text: string) => void process.stderr.write(text),
    });
    const unwatch = memory.add({
      held: (collectAbove) => thread.channel.call('held', collectAbove),
      pageFaults: () => pageFaults(),
      end: (cause) => thread.crash(new Crash('memory', `${name} ran out of memory (${cause})`)),
    });
    for (const cancel of [unwatch, stopRenewing]) thread.ended.addEventListener('abort', cancel);
    return thread;
  };
}

export const commandThreads = (logger: Logger): StartModule =>
  pluginThreads({ flags: {}, logLevel: 'error', forCommand: true }, logger);
