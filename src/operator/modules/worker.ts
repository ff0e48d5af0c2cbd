import { fieldPath } from '../../api/fields.js';
import type { Webhook } from '../../api/webhook.js';
import type { LogFields } from '../../common/logger.js';
import { crds } from '../../kube/resources.js';
import { type PluginSummary, summarize } from '../../plugins/builtin.js';
import { isConversionPlugin } from '../../conversion/define.js';
import { checkRules } from '../../conversion/index.js';
import {
  hostedTypeOf,
  initPlugin,
  lacksPlugin,
  type LoadedHandler,
  type Refusal,
  refusalOf,
} from '../../plugins/load.js';
import { Deadline } from '../../server/deadlines.js';
import { DEFAULT_LIMITS } from '../../server/limits.js';
import type { Plugin } from '../../server/plugin.js';
import { failed, replyTo } from '../../server/reply.js';
import type { Reply, Route } from '../../server/route.js';
import { holdsMoreThan } from './memory.js';
import type { ModuleMethods } from './protocol.js';

type Environment = Parameters<typeof initPlugin>[3];

/** Runs the handlers of one plugin module, on the module's own thread. */
export class ModuleWorker implements ModuleMethods {
  readonly holdsMoreThan = holdsMoreThan;
  private readonly loads = new Map<number, Promise<LoadedHandler>>();
  private readonly routes = new Map<number, Route>();
  /** Of the calls that wait for something. */
  private readonly deadlines = new Map<number, Deadline>();

  constructor(
    private readonly plugins: Promise<Plugin[]>,
    private readonly environment: Environment,
  ) {}

  async describe(): Promise<PluginSummary[]> {
    return (await this.plugins).map((plugin) => summarize(plugin, this.environment.flags));
  }

  async check(webhook: Webhook): Promise<Refusal | undefined> {
    try {
      const { release } = await this.init(webhook, { webhook: webhook.name });
      await release();
      return await this.checkRules(webhook);
    } catch (error) {
      return refusalOf(error);
    }
  }

  load(id: number, webhook: Webhook, logFields: LogFields): Promise<Refusal | undefined> {
    const loading = this.init(webhook, logFields).then((loaded) => {
      const { schemas, secrecy } = this.environment;
      const logger = this.environment.logger.child(logFields);
      this.routes.set(id, {
        type: hostedTypeOf(webhook),
        handler: loaded.handler,
        revision: '',
        schemas,
        secrecy,
        logger,
      });
      return loaded;
    });
    this.loads.set(id, loading);
    return loading.then(() => undefined, refusalOf);
  }

  answer(id: number, body: Uint8Array, call: number): Reply | Promise<Reply> {
    const deadline = new Deadline();
    const reply = this.reply(id, Buffer.from(body.buffer, body.byteOffset, body.length), deadline);
    if (!(reply instanceof Promise)) return reply;
    this.deadlines.set(call, deadline);
    return reply.finally(() => this.deadlines.delete(call));
  }

  expire(call: number): void {
    this.deadlines.get(call)?.pass();
    this.deadlines.delete(call);
  }

  async release(id: number): Promise<void> {
    const loading = this.loads.get(id);
    this.loads.delete(id);
    const loaded = await loading?.catch(() => undefined);
    this.routes.delete(id);
    await loaded?.release();
  }

  private reply(id: number, body: Buffer, deadline: Deadline): Reply | Promise<Reply> {
    const route = this.routes.get(id);
    if (route) return replyTo(body, route, DEFAULT_LIMITS.depth, deadline);
    // After a restart, calls arrive while their handler is still starting.
    const loading = this.loads.get(id) ?? Promise.reject(new Error('the handler was released'));
    return loading.then(() => this.reply(id, body, deadline), failed);
  }

  /** The rules in a plugin must fit the CRD, like those of a `conversion` stanza. */
  private async checkRules({ plugin: reference, crd: name }: Webhook): Promise<Refusal | undefined> {
    const plugin = (await this.plugins).find((one) => one.name === reference?.name);
    if (!plugin || !name || !isConversionPlugin(plugin)) return undefined;
    const crd = await this.environment.client?.get(crds, name);
    const problems = (crd ? checkRules(plugin.conversion, crd) : []).map(
      ({ path, message }) => `${fieldPath(path)}: ${message}`,
    );
    if (problems.length === 0) return undefined;
    return { reason: 'InvalidConversion', message: `In plugin "${plugin.name}", ${problems.join('; ')}` };
  }

  private async init(webhook: Webhook, logFields: LogFields): Promise<LoadedHandler> {
    const reference = webhook.plugin;
    const plugins = await this.plugins;
    const plugin = plugins.find(({ name }) => name === reference?.name);
    if (!plugin && reference?.code) throw lacksPlugin(reference.name, plugins);
    if (!plugin) throw new Error(`its module has changed, and lacks the plugin "${reference?.name}"`);
    const { environment } = this;
    const logger = environment.logger.child(logFields);
    return initPlugin(plugin, hostedTypeOf(webhook), reference?.config ?? {}, { ...environment, logger });
  }
}
