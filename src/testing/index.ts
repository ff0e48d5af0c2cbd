// `webhookset/testing`: calls a plugin through the server's own code, with no cluster and no port.
import * as z from 'zod';
import { systemClock } from '../common/clock.js';
import { digest } from '../common/digest.js';
import { asStored, type JsonObject } from '../common/json.js';
import type { Logger } from '../common/logger.js';
import type { Client } from '../kube/client.js';
import type { Crd } from '../kube/resources.js';
import { judgeHandler, type StartedHandler, startedHere } from '../model/acceptance/handler.js';
import { factsOf } from '../plugins/facts.js';
import { initPlugin, PluginError } from '../plugins/load.js';
import { apiVersionOf, type Catalog, resourceName } from '../schema/catalog.js';
import type { CrdLike } from '../schema/custom.js';
import { type Deadline, within } from '../server/deadlines.js';
import { admitDirectly, type AdmissionResult, type Callee, convertDirectly } from '../server/direct.js';
import { DEFAULT_LIMITS } from '../server/limits.js';
import type { Handler, Plugin } from '../server/plugin.js';
import type { Route } from '../server/route.js';
import { builtInCatalog, withCrds } from '../typecheck/offline.js';
import { fakeCaches } from './caches.js';
import { kindOf, type RequestFields, requestFor } from './request.js';

export type { AdmissionResult };

export interface TestOptions {
  /** As `plugin.config` in a WebhookSet. */
  config?: unknown;
  /** The text of the plugin's flags, by name. */
  flags?: Record<string, string>;
  /** The objects in each of the plugin's caches, by its name in `wants.caches`. A cache that is left out is empty. */
  caches?: Record<string, object[]>;
  /** The methods of the client that the plugin calls. */
  client?: { [Method in keyof Client]?: unknown };
  /** For the schemas of custom resources. Those of built-in kinds are known. */
  crds?: CrdLike[];
  /** Default: none. */
  logger?: Logger;
  /** The call's deadline. Default: 10,000. */
  timeoutMs?: number;
}

export interface AdmissionTestOptions extends TestOptions {
  /** Replaces fields of the request, such as `operation`, `oldObject` and `userInfo`. */
  request?: RequestFields;
}

/** A plugin, or a handler as `hostWebhooks` takes it. */
type Subject = Plugin | Handler<object>;

/** Calls `mutate` with an object. Rejects if the plugin cannot start, or the call fails. */
export const mutate = <T extends object = JsonObject>(
  plugin: Subject,
  object: T,
  options: AdmissionTestOptions = {},
): Promise<AdmissionResult<T>> => admit('Mutating', plugin, object, options);

/** Calls `validate` with an object. Rejects if the plugin cannot start, or the call fails. */
export const validate = <T extends object = JsonObject>(
  plugin: Subject,
  object: T,
  options: AdmissionTestOptions = {},
): Promise<AdmissionResult<T>> => admit('Validating', plugin, object, options);

/**
 * Resolves to the object in `toVersion`, such as `v2`. Rejects if the plugin cannot start, if the operator would
 * refuse it for its CRD in `options.crds`, or if the call fails.
 */
export async function convert<T extends object = JsonObject>(
  plugin: Subject,
  object: object,
  toVersion: string,
  options: TestOptions = {},
): Promise<T> {
  const { group, kind } = kindOf(object);
  const crd = options.crds?.findLast(({ spec }) => spec.group === group && spec.names.kind === kind);
  const apiVersion = toVersion.includes('/') ? toVersion : apiVersionOf({ group, version: toVersion });
  return (await run('Conversion', plugin, await catalogOf(options), { ...options, crd }, (callee, deadline) =>
    convertDirectly(object as JsonObject, apiVersion, callee, deadline),
  )) as T;
}

async function admit<T extends object>(
  type: Route['type'],
  plugin: Subject,
  object: T,
  options: AdmissionTestOptions,
): Promise<AdmissionResult<T>> {
  const catalog = await catalogOf(options);
  const request = await requestFor(object, options.request ?? {}, catalog);
  return (await run(type, plugin, catalog, options, (callee, deadline) =>
    admitDirectly(request, callee, deadline),
  )) as AdmissionResult<T>;
}

/** The CRD for which a plugin last passed, so that its round trips are not made again for each call. */
const passedFor = new WeakMap<Plugin, string>();

/** Starts the handler for one call, and disposes of it. */
async function run<T>(
  type: Route['type'],
  subject: Subject,
  schemas: Catalog,
  { crd, ...options }: TestOptions & { crd?: CrdLike },
  call: (callee: Callee, deadline: Deadline) => Promise<T>,
): Promise<T> {
  const { config = {}, flags = {}, logger = SILENT, timeoutMs = DEFAULT_LIMITS.callMs } = options;
  const plugin: Plugin =
    'init' in subject ? subject : { name: 'handler', config: z.unknown(), init: () => subject };
  const stray = Object.keys(flags).find((flag) => !Object.hasOwn(plugin.flags ?? {}, flag));
  if (stray !== undefined) throw new TypeError(`plugin "${plugin.name}" has no flag "${stray}"`);
  const caches = fakeCaches(plugin.wants?.caches, options.caches);
  const environment = { flags, logger, schemas, caches, client: options.client as Client | undefined };
  const key = digest(crd ?? null);
  const { refusal, started } = await judgeHandler({
    plugin: factsOf(plugin),
    crd: crd && ({ metadata: { name: resourceName({ ...crd.spec, ...crd.spec.names }) }, ...crd } as Crd),
    inUse: passedFor.get(plugin) === key,
    start: async () =>
      startedHere(type, await initPlugin(plugin, type, asStored(config), environment), environment),
  });
  try {
    if (refusal) throw new PluginError(refusal.reason, refusal.message);
    passedFor.set(plugin, key);
    return await within(systemClock, timeoutMs, (deadline) =>
      call((started as StartedHandler).callee, deadline),
    );
  } finally {
    await started?.release();
  }
}

let builtIn: Promise<Catalog> | undefined;
const catalogOf = async ({ crds = [] }: TestOptions): Promise<Catalog> =>
  withCrds(await (builtIn ??= builtInCatalog()), crds);

const ignore = (): void => undefined;
const SILENT: Logger = { debug: ignore, info: ignore, warn: ignore, error: ignore, child: () => SILENT };
