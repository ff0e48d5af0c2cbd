import { DEFAULT_TIMEOUT_SECONDS, isAdmission, type Webhook } from '../api/webhook.js';
import { type Cancel, systemClock } from '../common/clock.js';
import type { Logger } from '../common/logger.js';
import type { HostedVersion } from '../controllers/hosting/serving.js';
import type { TriedHandler } from '../model/acceptance/handler.js';
import { isConversionPlugin } from '../conversion/define.js';
import { mountsOf } from '../model/modes/index.js';
import type { Mount } from '../model/modes/mode.js';
import {
  hostedTypeOf,
  loadHandler,
  type PluginEnvironment,
  PluginError,
  type Refusal,
  refusalOf,
  unknownPlugin,
} from '../plugins/load.js';
import { rbacOf } from '../plugins/rights.js';
import { DEFAULT_LIMITS } from '../server/limits.js';
import { replyTo } from '../server/reply.js';
import type { Remote, RemoteRoute, Route } from '../server/route.js';
import type { WebhookServer } from '../server/server.js';
import type { CallMetrics } from './call-metrics.js';
import type { CodeModules } from './modules/code.js';
import type { Modules, ModuleThreads } from './modules/modules.js';
import type { LoadRequest } from './modules/runner.js';
import type { Routes } from './routes.js';
import { acknowledgeAudits } from './shadow/acknowledge.js';
import type { Shadows } from './shadow/shadows.js';
import type { Lists } from './threads/lists.js';

export interface HandlersOptions {
  server: Pick<WebhookServer, 'callsEnded'>;
  routes: Routes;
  /** For the handlers that run on this thread. */
  environment: PluginEnvironment;
  modules: Modules;
  /** Absent without `--allow-plugin-code`. */
  codeModules?: CodeModules;
  lists?: Lists;
  calls: CallMetrics;
  shadows: Shadows;
}

type Backend = (Pick<Route, 'handler'> | Pick<RemoteRoute, 'remote'>) & { release: () => Promise<void> };

/** One path of a handler. A canary has two. */
interface Mounted {
  path: string;
  route: Route | RemoteRoute;
  release: Cancel;
}

interface Served {
  mounts: Mounted[];
  release: () => Promise<unknown>;
}

const asRemote = (route: Route | RemoteRoute): Remote =>
  'remote' in route
    ? route.remote
    : {
        answer: async (body, deadline) => replyTo(Buffer.from(body), route, DEFAULT_LIMITS.depth, deadline),
        overdue: () => undefined,
        failing: () => false,
      };

/** Starts the handler of each hosted webhook, here or on its module's thread, and routes its path to it. */
export class Handlers {
  private readonly served = new Map<string, Served & { code?: string }>();
  private readonly releasing = new Set<Promise<unknown>>();

  constructor(private readonly options: HandlersOptions) {}

  async check(webhook: Webhook, inUse?: boolean): Promise<TriedHandler> {
    const { environment } = this.options;
    const builtIn = webhook.plugin && environment.plugins.get(webhook.plugin.name);
    let rbac: TriedHandler['rbac'];
    try {
      const module = await this.moduleOf(webhook);
      if (module) return await module.checker.check(webhook, inUse);
      rbac = builtIn && rbacOf(builtIn);
      await (await loadHandler(webhook, environment)).release();
      return { rbac, conversion: builtIn && isConversionPlugin(builtIn) ? builtIn.conversion : undefined };
    } catch (error) {
      return { rbac, refusal: refusalOf(error) };
    }
  }

  async serve(version: HostedVersion): Promise<Refusal | undefined> {
    const { routes, codeModules } = this.options;
    const { path, webhook } = version;
    const code = webhook.plugin?.code;
    const before = this.served.get(path)?.code;
    // Both modules run until the old one's calls have ended, so only a few are replaced at a time.
    const leave = before && before !== code ? await codeModules?.turnToReplace(before) : undefined;
    try {
      const { mounts, release } = await this.mount(version, leave !== undefined);
      for (const mount of mounts) routes.set(mount.path, mount.route);
      void this.release(path).then(leave);
      this.served.set(path, { mounts, release, code });
      return undefined;
    } catch (error) {
      leave?.();
      return refusalOf(error);
    }
  }

  withdraw(path: string): void {
    for (const mount of this.served.get(path)?.mounts ?? []) this.options.routes.delete(mount.path);
    void this.release(path);
  }

  /** Resolves once every handler has been disposed of. */
  async stop(): Promise<void> {
    for (const path of [...this.served.keys()]) this.withdraw(path);
    await Promise.all(this.releasing);
  }

  /** Starts a handler for each of the version's paths. If one is refused, none stays. */
  private async mount(version: HostedVersion, replaces: boolean): Promise<Served> {
    const { environment, lists } = this.options;
    const { set, revision, webhook } = version;
    const { conversion } = webhook;
    const logger = environment.logger.child({ set, webhook: webhook.name });
    const common = {
      type: hostedTypeOf(webhook),
      revision,
      logger,
      schemas: environment.schemas,
      offload: lists && conversion && (() => lists.offload(conversion)),
    };
    const backends: (Mount & Backend)[] = [];
    const release = (): Promise<unknown> => Promise.all(backends.map((backend) => backend.release()));
    try {
      for (const mount of mountsOf(set, webhook))
        backends.push({ ...mount, ...(await this.load({ version, role: mount.role, replaces }, logger)) });
    } catch (error) {
      await release();
      throw error;
    }
    const mounts = backends.map(({ role, path, ...backend }) =>
      this[role]({ ...version, path }, { ...common, ...backend }),
    );
    return { mounts, release };
  }

  private async load(request: LoadRequest, logger: Logger): Promise<Backend> {
    const { environment, calls, shadows } = this.options;
    const { set, webhook, upstream } = request.version;
    if (upstream) {
      // Only a replica that relays loads the code that verifies certificates on this thread.
      const { Relay } = await import('./shadow/relay.js');
      const remote = new Relay(
        upstream,
        webhook.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS,
        environment.clock ?? systemClock,
        shadows.answers,
      );
      return { remote, release: () => remote.close() };
    }
    const module = await this.moduleOf(webhook);
    const steps = {
      name: `${set}/${webhook.name}`,
      countSkips: (count: number) => calls.countSkips(set, webhook.name, count),
    };
    return module?.runner.load(request) ?? loadHandler(webhook, { ...environment, logger, steps });
  }

  private enforced({ set, path, webhook }: HostedVersion, route: Route | RemoteRoute): Mounted {
    const { value: meter, release } = this.options.calls.meter(set, webhook.name);
    const amend = isAdmission(webhook)
      ? acknowledgeAudits(`${set}/${webhook.name}`, webhook.type)
      : undefined;
    return { path, route: { ...route, observe: meter.observe, amend }, release };
  }

  private shadow(version: HostedVersion, route: Route | RemoteRoute): Mounted {
    const { value: remote, release } = this.options.shadows.borrow(version, asRemote(route));
    const { type, revision, logger } = route;
    return { path: version.path, route: { type, revision, logger, remote }, release };
  }

  private async release(path: string): Promise<void> {
    const { mounts, release } = this.served.get(path) ?? {};
    if (!mounts) return;
    this.served.delete(path);
    const ended = mounts.map((mount) => this.options.server.callsEnded(mount.route).then(mount.release));
    const released = Promise.all(ended).then(release);
    this.releasing.add(released);
    await released;
    this.releasing.delete(released);
  }

  /** Undefined for a handler that is built in. */
  private async moduleOf({ plugin }: Webhook): Promise<ModuleThreads | undefined> {
    const { environment, modules, codeModules } = this.options;
    if (plugin?.code !== undefined) {
      if (codeModules) return codeModules.of(plugin.code);
      throw new PluginError(
        'CodeDisabled',
        'plugin.code runs only under --allow-plugin-code. Pass that flag, or load the module with --plugin and remove plugin.code.',
      );
    }
    if (!plugin || environment.plugins.has(plugin.name)) return undefined;
    const module = await modules.find(plugin.name);
    if (module) return module;
    throw unknownPlugin(plugin.name, [...environment.plugins.values(), ...modules.plugins]);
  }
}
