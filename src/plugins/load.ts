import * as z from 'zod';
import { describeIssues } from '../api/fields.js';
import { tenantOfWebhook } from '../api/tenants/names.js';
import type { Webhook } from '../api/webhook.js';
import { type Cancel, type Clock, systemClock } from '../common/clock.js';
import { messageOf } from '../common/errors.js';
import type { Logger } from '../common/logger.js';
import type { Caches } from '../kube/caches.js';
import type { Client } from '../kube/client.js';
import type { SchemaSource } from '../schema/schema.js';
import type { Awaitable, Handler, Plugin } from '../server/plugin.js';
import { METHODS, type Route } from '../server/route.js';
import type { Secrecy } from '../server/secrecy.js';
import { conversionPlugin } from '../conversion/index.js';
import type { StepsHost } from '../mutation/handler.js';
import { defaultsPluginIn } from './defaults.js';
import { mutationsPluginFor } from './mutations.js';
import { clientFor } from './rights.js';

export interface PluginEnvironment {
  plugins: ReadonlyMap<string, Plugin>;
  /** Each flag's text, by its name without the dashes in front. */
  flags: Record<string, string | undefined>;
  logger: Logger;
  client: Client;
  caches: Caches;
  schemas: SchemaSource;
  clock?: Clock;
  /** For code that is not ours, which may log what it is given. */
  secrecy?: Secrecy;
  /** For the steps of one webhook. */
  steps?: Omit<StepsHost, 'cluster'>;
}

export class PluginError extends Error {
  constructor(
    readonly reason:
      | 'UnknownPlugin'
      | 'InvalidConfig'
      | 'MethodMissing'
      | 'WantUnmet'
      | 'PluginFailed'
      | 'CodeDisabled'
      | 'InvalidCode'
      | 'InvalidConversion'
      | 'CRDMissing',
    message: string,
  ) {
    super(message);
  }
}

/** A PluginError as plain data. */
export type Refusal = Pick<PluginError, 'reason' | 'message'>;

export const refusalOf = (error: unknown): Refusal =>
  error instanceof PluginError
    ? { reason: error.reason, message: error.message }
    : { reason: 'PluginFailed', message: `The plugin failed to start: ${messageOf(error)}` };

export function unknownPlugin(name: string, plugins: Iterable<{ name: string }>): PluginError {
  const known = [...plugins]
    .map((plugin) => plugin.name)
    .sort()
    .join(', ');
  return new PluginError(
    'UnknownPlugin',
    `There is no plugin "${name}". Use one of ${known}, or load yours with --plugin.`,
  );
}

export const lacksPlugin = (name: string, exported: { name: string }[]): PluginError =>
  new PluginError(
    'UnknownPlugin',
    `plugin.code has no plugin "${name}". It has ${exported.map((plugin) => plugin.name).join(', ')}.`,
  );

export interface LoadedHandler {
  handler: Handler;
  /** Disposes of the handler, and gives back the caches that it borrowed. It never rejects. */
  release: () => Promise<void>;
}

/** For a module's import, for the caches to fill, and again for `init`. */
const STEP_MS = 10_000;
const DISPOSE_MS = 5000;
const WANTS = ['logger', 'client', 'schemas', 'caches'] as const;

const NO_CONFIG = z.strictObject({});

export const configSchemaOf = ({ config }: Plugin): z.ZodType => config ?? NO_CONFIG;

/** The schema gives an injection no hosted backend. */
export const hostedTypeOf = ({ type }: Webhook): Route['type'] => type as Route['type'];

export function stepsHostIn(
  environment: Pick<PluginEnvironment, 'logger'> & Partial<PluginEnvironment>,
): StepsHost {
  const { client, caches, logger, steps, clock = systemClock } = environment;
  // Within the time of `init`, which goes on without a cache that does not fill.
  const soon = (work: Promise<void>): Promise<void> => inTime(clock, work, STEP_MS / 2);
  return { ...steps, cluster: client && caches && { client, caches, logger, inTime: soon } };
}

/** Makes the handler of a webhook with a `defaults`, `mutations`, `conversion` or `plugin` backend. */
export function loadHandler(webhook: Webhook, environment: PluginEnvironment): Promise<LoadedHandler> {
  const type = hostedTypeOf(webhook);
  const { defaults, mutations, rules, conversion, plugin: reference } = webhook;
  const host = { ...stepsHostIn(environment), tenant: tenantOfWebhook(webhook) };
  if (defaults) return initPlugin(defaultsPluginIn(host), type, { defaults, rules }, environment);
  if (mutations)
    return initPlugin(mutationsPluginFor(mutations, host), type, { mutations, rules }, environment);
  if (!reference) return initPlugin(conversionPlugin, type, conversion, environment);

  const { name, config = {} } = reference;
  const plugin = environment.plugins.get(name);
  if (plugin) return initPlugin(plugin, type, config, environment);
  return Promise.reject(unknownPlugin(name, environment.plugins.values()));
}

/** Checks the config, hands the plugin what it wants, and checks that its handler fits the webhook's type. */
export async function initPlugin(
  plugin: Plugin,
  type: Route['type'],
  rawConfig: unknown,
  environment: Pick<PluginEnvironment, 'flags' | 'logger'> & Partial<PluginEnvironment>,
): Promise<LoadedHandler> {
  const { name, wants = {} } = plugin;
  const { clock = systemClock } = environment;
  const offered: string[] = WANTS.filter((want) => environment[want]);
  const borrowed: Cancel[] = [];
  const giveBackAll = (): void => borrowed.forEach((giveBack) => giveBack());
  const guarded = (logger: Logger): Logger => environment.secrecy?.logger(logger) ?? logger;
  const dispose = (handler?: Handler): Promise<void> =>
    disposeOf(handler, guarded(environment.logger), clock);
  try {
    const config = parse(configSchemaOf(plugin), rawConfig, `The config of plugin "${name}"`);
    const flags = Object.entries(plugin.flags ?? {}).map(
      ([flag, { schema }]) => [flag, parse(schema, environment.flags[flag], `The flag --${flag}`)] as const,
    );
    const unmet = Object.keys(wants).find((want) => !offered.includes(want));
    if (unmet)
      throw new PluginError(
        'WantUnmet',
        `Plugin "${name}" wants "${unmet}"; here it can have ${offered.join(', ')}.`,
      );

    const caches = Object.entries(wants.caches ?? {}).map(async ([key, collection]) => {
      const { value: cache, release: giveBack } = (environment.caches as Caches).borrow(collection);
      borrowed.push(giveBack);
      await inTime(clock, cache.synced()).catch((error) => {
        const { plural, apiVersion } = collection.resource;
        throw new PluginError(
          'WantUnmet',
          `Plugin "${name}" wants a cache of ${plural} (${apiVersion}). Check that the cluster serves them and that RBAC allows list and watch: ${messageOf(error)}`,
        );
      });
      return [key, cache] as const;
    });
    const setup = {
      config,
      flags: Object.fromEntries(flags),
      ...(wants.logger && { logger: guarded(environment.logger.child({ plugin: name })) }),
      ...(wants.client && { client: clientFor(plugin, environment.client) }),
      ...(wants.schemas && { schemas: environment.schemas }),
      ...(wants.caches && { caches: Object.fromEntries(await Promise.all(caches)) }),
    };
    const starting = Promise.resolve(plugin.init(setup as Parameters<Plugin['init']>[0]));
    const handler = await inTime(clock, starting).catch((error) => {
      // An `init` that ran out of time may still finish.
      starting.then(dispose, () => undefined);
      throw error;
    });
    const method = METHODS[type];
    if (typeof handler?.[method] !== 'function') {
      await dispose(handler);
      const message = `Plugin "${name}" has no ${method} method, which a ${type} webhook needs. Change the type or the plugin.`;
      throw new PluginError('MethodMissing', message);
    }
    let released: Promise<void> | undefined;
    return { handler, release: () => (released ??= dispose(handler).then(giveBackAll)) };
  } catch (error) {
    giveBackAll();
    if (error instanceof PluginError) throw error;
    throw new PluginError('PluginFailed', `Plugin "${name}" failed to start: ${messageOf(error)}`);
  }
}

/** A failure is only logged: the handler's work is done, and whatever replaces it must go ahead. */
export async function disposeOf(handler: Handler | undefined, logger: Logger, clock: Clock): Promise<void> {
  if (typeof handler?.dispose !== 'function') return;
  try {
    await inTime(clock, handler.dispose(), DISPOSE_MS);
  } catch (error) {
    logger.error("The handler's dispose failed", { error: messageOf(error) });
  }
}

// By the schema's own method: a user's plugin brings its own copy of zod.
function parse(schema: z.ZodType, value: unknown, subject: string): unknown {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  throw new PluginError('InvalidConfig', `${subject} is invalid: ${describeIssues(result.error)}`);
}

export function inTime<T>(clock: Clock, work: Awaitable<T>, ms = STEP_MS): Promise<T> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(ms, () => reject(new Error(`no result within ${ms / 1000} s`)));
    void Promise.resolve(work).then(resolve, reject).finally(cancel);
  });
}
