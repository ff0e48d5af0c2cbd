// Plugins as `check` and `migrate` run them: each module on one thread, which can be ended.
import type { Webhook } from '../../api/webhook.js';
import { messageOf } from '../../common/errors.js';
import { NoAnswer } from '../../conversion/proof/trips/api-server.js';
import type { Credentials } from '../../kube/kubeconfig/access.js';
import type { KubeObject } from '../../kube/resources.js';
import type { Remark } from '../../manifests/diagnostic.js';
import type { StartedHandler } from '../../model/acceptance/handler.js';
import { pluginRegistry } from '../../plugins/builtin.js';
import { CodeError, suppliedImports } from '../../plugins/code/syntax.js';
import type { PluginFacts } from '../../plugins/facts.js';
import { lacksPlugin, PluginError } from '../../plugins/load.js';
import { codeSource, type ModuleSource } from '../../plugins/module.js';
import type { GroupVersionKind, SchemaSource } from '../../schema/schema.js';
import type { Awaitable } from '../../server/plugin.js';
import type { Remote } from '../../server/route.js';
import type { Crash } from '../threads/thread.js';
import type { ModuleThread, StartModule } from './protocol.js';

export interface ModulePlugin extends PluginFacts {
  configRemarks(config: unknown): Awaitable<Remark[]>;
  start(webhook: Webhook, offer: PluginOffer): Promise<StartedHandler>;
}

/** What a command has for the plugins that it starts. */
export interface PluginOffer {
  catalog: SchemaSource;
  credentials?: Credentials;
  /** For caches, where there are no credentials. */
  objects?: KubeObject[];
}

/** One module. After a crash, the next call starts another thread. */
class CommandModule {
  readonly plugins: Promise<ModulePlugin[]>;
  /** A crash that failed no call. */
  stray?: Crash;
  private thread?: ModuleThread;
  private calls = 0;
  private lastId = 0;

  constructor(private readonly startThread: (onCrash: (crash: Crash) => void) => ModuleThread) {
    this.plugins = this.use(({ channel }) => channel.call('facts')).then((all) =>
      all.map((facts) => ({
        ...facts,
        configRemarks: (config) =>
          this.use(({ channel }) => channel.call('configRemarks', facts.name, config)),
        start: (webhook, offer) =>
          this.start(webhook, facts.wantsCluster ? offer : { ...offer, objects: undefined }),
      })),
    );
  }

  stop(): void {
    this.thread?.stop();
    this.thread = undefined;
  }

  private async start(
    webhook: Webhook,
    { catalog, credentials, objects }: PluginOffer,
  ): Promise<StartedHandler> {
    const id = ++this.lastId;
    let loadedOn: ModuleThread | undefined;
    const load = async (thread: ModuleThread): Promise<void> => {
      if (thread === loadedOn) return;
      thread.channel.offer({
        schemaOf: (kind: GroupVersionKind) => catalog.schemaOf(kind),
        definitionOf: async (kind: GroupVersionKind) => catalog.definitionOf?.(kind),
      });
      if (credentials) thread.channel.notify('connect', credentials);
      else if (objects) thread.channel.notify('fillCaches', objects);
      const refusal = await thread.channel.call('load', id, webhook, {});
      if (refusal) throw new PluginError(refusal.reason, refusal.message);
      loadedOn = thread;
    };
    const revive = (): Promise<void> => this.use(load);
    await revive();
    const answer: Remote['answer'] = (body, deadline, protection) =>
      this.use(async (thread) => {
        // If it is in a loop, the next call would wait behind it and take the blame.
        deadline.onPass = () => this.stop();
        await load(thread);
        return thread.channel.call('answer', id, body, ++this.lastId, protection);
      }).catch((error: unknown) => {
        throw new NoAnswer(messageOf(error));
      });
    // A crash in `dispose` fails no call, so it counts as stray.
    const release = async (): Promise<void> => loadedOn?.channel.call('release', id).catch(() => undefined);
    return { callee: { answer }, revive, release };
  }

  private use<T>(work: (thread: ModuleThread) => Promise<T>): Promise<T> {
    this.thread ??= this.startThread((crash) => {
      this.thread = undefined;
      if (this.calls === 0) this.stray ??= crash;
    });
    this.calls++;
    return work(this.thread).finally(() => this.calls--);
  }
}

export class CommandModules {
  private readonly modules = new Map<string, CommandModule>();

  constructor(
    private readonly start: StartModule,
    private readonly allowCode = false,
  ) {}

  /** Rejects if one cannot load, or if two plugins have one name. */
  async pluginsOf(sources: ModuleSource[]): Promise<ModulePlugin[]> {
    const plugins = (await Promise.all(sources.map((source) => this.moduleOf(source).plugins))).flat();
    pluginRegistry(plugins);
    return plugins;
  }

  /** The plugin that a webhook names in its `plugin.code`, or why there is none. */
  async findInCode(name: string, code: string): Promise<{ plugin: ModulePlugin } | { remark: Remark }> {
    const path = ['plugin', 'code'];
    try {
      suppliedImports(code);
      if (!this.allowCode) {
        const message = `plugin ${name} was not started; pass --allow-plugin-code to run this code with your own rights`;
        return { remark: { path, severity: 'unchecked', message } };
      }
      const plugins = await this.moduleOf(codeSource(code)).plugins;
      const plugin = plugins.find((one) => one.name === name);
      return plugin
        ? { plugin }
        : { remark: { path: ['plugin', 'name'], message: lacksPlugin(name, plugins).message } };
    } catch (error) {
      const offset = error instanceof CodeError ? error.offset : undefined;
      return { remark: { path, offset, message: messageOf(error) } };
    }
  }

  /** Ends every thread. Returns the crashes that no call has told of. */
  stop(): Crash[] {
    return [...this.modules.values()].flatMap((module) => {
      module.stop();
      return module.stray ?? [];
    });
  }

  private moduleOf(source: ModuleSource): CommandModule {
    const module =
      this.modules.get(source.name) ?? new CommandModule((onCrash) => this.start(source, onCrash));
    this.modules.set(source.name, module);
    return module;
  }
}
