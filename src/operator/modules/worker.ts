import type { Webhook } from '../../api/webhook.js';
import { containerBudget, MIB } from '../../common/budget.js';
import type { LogFields } from '../../common/logger.js';
import { crds } from '../../kube/resources.js';
import { type PluginSummary, summarize } from '../../plugins/builtin.js';
import type { Remark } from '../../manifests/diagnostic.js';
import {
  crdMissing,
  judgeHandler,
  type StartedHandler,
  startedHere,
  type TriedHandler,
} from '../../model/acceptance/handler.js';
import { configRemarks, factsOf, type PluginFacts } from '../../plugins/facts.js';
import { hostedTypeOf, initPlugin, lacksPlugin, type Refusal, refusalOf } from '../../plugins/load.js';
import { Deadline } from '../../server/deadlines.js';
import { DEFAULT_LIMITS } from '../../server/limits.js';
import type { Plugin } from '../../server/plugin.js';
import { asProtection } from '../../server/protection.js';
import { failed, replyTo } from '../../server/reply.js';
import type { ProtectionType, Reply, Route } from '../../server/route.js';
import { cut } from '../threads/quota.js';
import { heldByThread } from './memory.js';
import type { ModuleMethods } from './protocol.js';

export type WorkerEnvironment = Parameters<typeof initPlugin>[3] & Pick<Route, 'direct'>;

// Twice a patch that replaces the largest object, in base64.
const LARGEST_ADMISSION_ANSWER = 8 * MIB;
const LARGEST_CONVERSION_ANSWER = containerBudget().bodies;

/** The main thread holds a copy of whatever is sent to it, and logs a failure. */
function bounded(reply: Reply, type: Route['type'] | undefined): Reply {
  const { status, body, failure, cause, stack } = reply;
  const limit = type === 'Conversion' ? LARGEST_CONVERSION_ANSWER : LARGEST_ADMISSION_ANSWER;
  if (status === 200 && body.length > limit) return failed(`the answer is larger than ${limit} bytes`);
  if (failure === undefined) return reply;
  return {
    ...reply,
    body: status === 200 ? body : cut(body),
    failure: cut(failure),
    cause: cause && cut(cause),
    stack: stack && cut(stack),
  };
}

/** Runs the handlers of one plugin module, on the module's own thread. */
export class ModuleWorker implements ModuleMethods {
  readonly held = heldByThread;
  private readonly loads = new Map<number, Promise<StartedHandler<Route>>>();
  private readonly routes = new Map<number, Route>();
  /** Of the calls that wait for something. */
  private readonly deadlines = new Map<number, Deadline>();

  constructor(
    private readonly plugins: Promise<Plugin[]>,
    private readonly environment: WorkerEnvironment,
  ) {}

  async describe(): Promise<PluginSummary[]> {
    return (await this.plugins).map((plugin) => summarize(plugin, this.environment.flags));
  }

  async facts(): Promise<PluginFacts[]> {
    return (await this.plugins).map(factsOf);
  }

  async configRemarks(name: string, config: unknown): Promise<Remark[]> {
    return configRemarks(await this.find({ name }), config);
  }

  async check(webhook: Webhook, inUse = false): Promise<TriedHandler> {
    try {
      const plugin = factsOf(await this.find(webhook.plugin));
      const name = plugin.conversion && webhook.crd;
      const crd = name ? await this.environment.client?.get(crds, name) : undefined;
      // Once accepted, its rules would count as in use without ever having been judged.
      if (name && !crd && !inUse)
        return { refusal: { reason: 'CRDMissing', message: crdMissing(name).message } };
      const start = (): Promise<StartedHandler> => this.start(webhook, { webhook: webhook.name });
      const { refusal, started } = await judgeHandler({ plugin, crd, inUse, start });
      await started?.release();
      return { refusal, rbac: plugin.rbac, conversion: plugin.conversion };
    } catch (error) {
      return { refusal: refusalOf(error) };
    }
  }

  load(id: number, webhook: Webhook, logFields: LogFields): Promise<Refusal | undefined> {
    const loading = this.start(webhook, logFields).then((started) => {
      this.routes.set(id, started.callee);
      return started;
    });
    this.loads.set(id, loading);
    return loading.then(() => undefined, refusalOf);
  }

  answer(id: number, body: Uint8Array, call: number, protection?: ProtectionType): Reply | Promise<Reply> {
    const deadline = new Deadline();
    const reply = this.reply(
      id,
      Buffer.from(body.buffer, body.byteOffset, body.length),
      deadline,
      protection,
    );
    if (!(reply instanceof Promise)) return bounded(reply, this.routes.get(id)?.type);
    this.deadlines.set(call, deadline);
    return new Promise<Reply>((resolve, reject) => {
      // The main thread remembers a call until it is answered, and a handler may never settle.
      deadline.onPass = () => resolve(failed('the call has missed its deadline'));
      reply.then((late) => resolve(bounded(late, this.routes.get(id)?.type)), reject);
    }).finally(() => this.deadlines.delete(call));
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

  private reply(
    id: number,
    body: Buffer,
    deadline: Deadline,
    protection?: ProtectionType,
  ): Reply | Promise<Reply> {
    const route = this.routes.get(id);
    if (route)
      return replyTo(
        body,
        protection ? asProtection(route, protection) : route,
        DEFAULT_LIMITS.depth,
        deadline,
      );
    // After a restart, calls arrive while their handler is still starting.
    const loading = this.loads.get(id) ?? Promise.reject(new Error('the handler was released'));
    return loading.then(() => this.reply(id, body, deadline, protection), failed);
  }

  private async find(reference: Webhook['plugin']): Promise<Plugin> {
    const plugins = await this.plugins;
    const plugin = plugins.find(({ name }) => name === reference?.name);
    if (!plugin && reference?.code) throw lacksPlugin(reference.name, plugins);
    if (!plugin) throw new Error(`its module has changed, and lacks the plugin "${reference?.name}"`);
    return plugin;
  }

  private async start(webhook: Webhook, logFields: LogFields): Promise<StartedHandler<Route>> {
    const type = hostedTypeOf(webhook);
    const environment = { ...this.environment, logger: this.environment.logger.child(logFields) };
    const plugin = await this.find(webhook.plugin);
    return startedHere(
      type,
      await initPlugin(plugin, type, webhook.plugin?.config ?? {}, environment),
      environment,
    );
  }
}
