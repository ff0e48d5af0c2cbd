import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Counter, type Registry } from 'prom-client';
import type { Tally } from '../api/shadow.js';
import { type Budget, containerBudget } from '../common/budget.js';
import type { ClusterClock } from '../common/cluster-clock.js';
import type { Logger } from '../common/logger.js';
import type { Serving } from '../controllers/hosting/serving.js';
import { systemRoute } from '../controllers/system/handler.js';
import { SYSTEM_PATH } from '../controllers/system/manifests.js';
import type { ClusterAccess } from '../kube/transport.js';
import type { PluginEnvironment } from '../plugins/load.js';
import { type Callers, WebhookServer } from '../server/server.js';
import { CallMetrics } from './call-metrics.js';
import { connectHandlers } from './cluster.js';
import { Handlers } from './handlers.js';
import { type ListenAddress, scrape, serveHealth } from './health.js';
import { CodeModules } from './modules/code.js';
import { type Inspected, Modules } from './modules/modules.js';
import type { StartModule } from './modules/protocol.js';
import type { RunnerOptions } from './modules/runner.js';
import { Routes } from './routes.js';
import { Shadows } from './shadow/shadows.js';
import { Lists, type ListThread } from './threads/lists.js';
import { CAUSES } from './threads/thread.js';

export interface Ports {
  webhookPort: number;
  healthPort: number;
}

/** What the control side of a replica asks of its serving side. */
export interface ServingSide extends Serving {
  listen(): Promise<Ports>;
  /** Everything that existed at the start has been handed over. */
  setReady(): void;
  /** The API server's time, by which the certificates of callers and shadows are verified. */
  setTime(now: number): void;
}

/** What the serving side of a replica asks of its control side. */
export interface ControlSide {
  /** Resolves once the controllers run. */
  start(): Promise<Ports>;
  /** Stops the controllers and gives up their Leases. Hosted webhooks are still kept current. */
  stepDown(): Promise<void>;
  stop(): Promise<void>;
  /** In Prometheus' text format. */
  metrics(): Promise<string>;
  pluginCrashed(sets: string[], message: string): void;
  /** With no message, the handler works again. */
  handlerFailing(set: string, revision: string, message?: string): void;
  shadowsCounted(tallies: Tally[]): void;
}

export interface ReplicaOptions extends Pick<PluginEnvironment, 'plugins' | 'flags'> {
  access: ClusterAccess;
  /** The modules of `--plugin`, which run on threads of their own. `plugins` run on this one. */
  modules: Inspected[];
  startModule: StartModule;
  /** Without it, long lists are converted on this thread, between other calls. */
  startListThread?: () => ListThread;
  allowPluginCode?: boolean;
  /** The control side, on this thread or another. */
  control: (serving: ServingSide) => ControlSide;
  callers?: Callers;
  webhookAddress: ListenAddress;
  healthAddress: ListenAddress;
  /** The control side sets it. */
  clock: ClusterClock;
  logger: Logger;
  registry: Registry;
}

export interface Replica extends Ports {
  /** Goes unready and gives up its Leases at once, keeps answering for `drainTime` milliseconds, then ends. */
  stop(drainTime?: number): Promise<void>;
}

/** Starts the side of a replica that answers calls, and through it the control side. Several can run in one process. */
export async function startReplica(options: ReplicaOptions): Promise<Replica> {
  const { plugins, flags, clock, logger, registry } = options;
  const server = new WebhookServer({ logger, clock, callers: options.callers });
  const routes = new Routes(server);
  routes.set(SYSTEM_PATH, systemRoute(clock));
  const { close, ...cluster } = connectHandlers(options.access, clock, logger);
  let health: Server | undefined;
  let ready = false;
  let stopping: Promise<void> | undefined;

  const control = options.control({
    async listen() {
      const { port: webhookPort } = await server.listen(options.webhookAddress);
      health = await serveHealth(options.healthAddress, {
        isReady: () => ready && !stopping,
        metrics: async () => (await Promise.all([scrape(registry), control.metrics()])).join(''),
      });
      return { webhookPort, healthPort: (health.address() as AddressInfo).port };
    },
    setReady: () => (ready = true),
    setTime: (now) => clock.set(now),
    check: (...args) => handlers.check(...args),
    serve: (version) => handlers.serve(version),
    withdraw: (path) => handlers.withdraw(path),
    openPath: (path) => routes.open(path),
    closePath: (path) => routes.close(path),
    setCertificate: (serverName, pair) => server.setCertificate(serverName, pair),
    deleteCertificate: (serverName) => server.deleteCertificate(serverName),
  });
  const budget = containerBudget();
  const threads = watchedThreads(options, budget, control);
  const modules = new Modules(options.modules, threads);
  const codeModules = options.allowPluginCode ? new CodeModules(threads) : undefined;
  const environment = { ...cluster, plugins, flags, clock, logger };
  const shadows = new Shadows({
    budget,
    clock,
    logger,
    registry,
    report: (tallies) => control.shadowsCounted(tallies),
  });
  const lists = options.startListThread && new Lists(options.startListThread, cluster.schemas, clock);
  const handlers = new Handlers({
    server,
    routes,
    environment,
    modules,
    codeModules,
    lists,
    calls: new CallMetrics(registry),
    shadows,
  });

  const shutDown = async (drainTime: number): Promise<void> => {
    await Promise.all([control.stepDown(), server.drain(drainTime)]);
    health?.close().closeAllConnections();
    shadows.stop();
    await control.stop();
    await handlers.stop();
    lists?.stop();
    modules.stop();
    codeModules?.stop();
    close();
  };
  const stop = (drainTime = 0): Promise<void> => (stopping ??= shutDown(drainTime));
  try {
    return { ...(await control.start()), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** How to start plugin modules, with their crashes shown in the log, a metric, Events and status. */
function watchedThreads(options: ReplicaOptions, budget: Budget, control: ControlSide): RunnerOptions {
  const { clock, logger, registry } = options;
  const crashes = new Counter({
    name: 'webhookset_plugin_crashes_total',
    help: "Times that a plugin module's thread has crashed, or could not load it.",
    labelNames: ['cause'],
    registers: [registry],
  });
  for (const cause of CAUSES) crashes.inc({ cause }, 0);
  const dropped = new Counter({
    name: 'webhookset_plugin_log_dropped_total',
    help: 'Lines that plugin modules logged or printed past their rate.',
    registers: [registry],
  });
  return {
    start: (source, onCrash) => options.startModule(source, onCrash, (lines) => dropped.inc(lines)),
    budget,
    clock,
    onCrash({ cause, message, trace }, sets) {
      crashes.inc({ cause });
      logger.error('A plugin module crashed', { cause, error: message, stack: trace });
      if (sets.length > 0) control.pluginCrashed(sets, message);
    },
    onFailing: ({ set, revision }, message) => control.handlerFailing(set, revision, message),
  };
}
