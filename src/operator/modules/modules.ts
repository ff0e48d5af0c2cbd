import { backoff } from '../../common/clock.js';
import { messageOf } from '../../common/errors.js';
import { pluginRegistry, type PluginSummary } from '../../plugins/builtin.js';
import { PluginError } from '../../plugins/load.js';
import type { ModuleSource } from '../../plugins/module.js';
import { Crash } from '../threads/thread.js';
import { ModuleChecker } from './checker.js';
import type { StartModule } from './protocol.js';
import { ModuleRunners, type RunnerOptions } from './runner.js';

/** A module with the plugins that it exports, or with none and the reason. */
export interface Inspected {
  source: ModuleSource;
  plugins: PluginSummary[];
  crash?: Crash;
}

/** Imports a module on a thread that then ends. */
export async function inspectModule(source: ModuleSource, start: StartModule): Promise<Inspected> {
  const thread = start(source, () => undefined);
  try {
    return { source, plugins: await thread.channel.call('describe') };
  } catch (error) {
    return {
      source,
      plugins: [],
      crash: error instanceof Crash ? error : new Crash('load', messageOf(error)),
    };
  } finally {
    thread.stop();
  }
}

/** One thread checks a module's edits, and others answer its calls. */
export interface ModuleThreads {
  checker: Pick<ModuleChecker, 'check'>;
  runner: Pick<ModuleRunners, 'load'>;
}

interface Module extends Inspected {
  checker: ModuleChecker;
  runner: ModuleRunners;
}

const FIRST_DELAY = 1000;
const LONGEST_DELAY = 30_000;

/** The modules of `--plugin`. One that could not load is tried again while a webhook names a plugin that nobody has. */
export class Modules {
  private readonly modules: Module[];
  private retrying?: Promise<unknown>;
  private retries = 0;
  private retryAt = 0;

  constructor(
    inspected: Inspected[],
    private readonly options: RunnerOptions,
  ) {
    this.modules = inspected.map((module) => ({
      ...module,
      checker: new ModuleChecker(module.source, options),
      runner: new ModuleRunners(module.source, options),
    }));
    for (const { crash } of inspected) if (crash) options.onCrash(crash, []);
  }

  get plugins(): PluginSummary[] {
    return this.modules.flatMap(({ plugins }) => plugins);
  }

  /** Undefined if no module has the plugin. Rejects if one that cannot load may have it. */
  async find(name: string): Promise<Module | undefined> {
    const owner = (): Module | undefined =>
      this.modules.find(({ plugins }) => plugins.some((plugin) => plugin.name === name));
    if (!owner()) await (this.retrying ??= this.retry().finally(() => (this.retrying = undefined)));
    const causes = this.modules.flatMap(({ crash }) => crash?.message ?? []);
    if (owner() || causes.length === 0) return owner();
    throw new PluginError(
      'PluginFailed',
      `No module that loaded has the plugin "${name}": ${causes.join('; ')}`,
    );
  }

  stop(): void {
    for (const { checker, runner } of this.modules) {
      checker.stop();
      runner.stop();
    }
  }

  private async retry(): Promise<void> {
    const { clock } = this.options;
    if (clock.monotonic() < this.retryAt) return;
    await Promise.all(this.modules.filter(({ crash }) => crash).map((module) => this.inspectAgain(module)));
    this.retryAt = clock.monotonic() + backoff(++this.retries, FIRST_DELAY, LONGEST_DELAY);
  }

  private async inspectAgain(module: Module): Promise<void> {
    const { plugins, crash } = await inspectModule(module.source, this.options.start);
    try {
      pluginRegistry([...this.plugins, ...plugins]);
      Object.assign(module, { plugins, crash });
    } catch (error) {
      module.crash = new Crash(
        'load',
        `cannot load plugin module ${module.source.name}: ${messageOf(error)}`,
      );
    }
    if (module.crash) this.options.onCrash(module.crash, []);
  }
}
