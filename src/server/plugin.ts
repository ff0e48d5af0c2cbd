import type { z } from 'zod';
import type { JsonObject } from '../common/json.js';
import type { Logger } from '../common/logger.js';
import type { Client } from '../kube/client.js';
import type { PolicyRule } from '../kube/rbac.js';
import type { Collection, KubeObject } from '../kube/resources.js';
import type { GroupVersionKind, Schema, SchemaSource } from '../schema/schema.js';

export type Awaitable<T> = T | Promise<T>;

/** An AdmissionRequest, as the API server sends it. */
export interface AdmissionRequest<T = JsonObject> {
  uid: string;
  kind: GroupVersionKind;
  resource: { group: string; version: string; resource: string };
  subResource?: string;
  name?: string;
  namespace?: string;
  operation: 'CREATE' | 'UPDATE' | 'DELETE' | 'CONNECT';
  userInfo: { username?: string; uid?: string; groups?: string[]; extra?: Record<string, string[]> };
  object: T | null;
  oldObject: T | null;
  dryRun?: boolean;
}

/** What a handler knows about the object in hand, from the cluster's current API. */
export interface Call {
  kind: GroupVersionKind;
  schema(): Promise<Schema | undefined>;
  /** Fills in the defaults that the kind's schema declares. */
  applyDefaults(object: object): Promise<void>;
  /** Aborts when the call misses its deadline. Pass it to `fetch` and the like. */
  readonly signal: AbortSignal;
}

export interface AdmissionCall<T = JsonObject> extends Call {
  request: AdmissionRequest<T>;
  /** Shows a warning to the client that made the request. */
  warn(message: string): void;
  /** Adds an annotation to the request's event in the audit log. The key has no prefix and no slash. */
  audit(key: string, value: string): void;
}

export interface ConversionCall extends Call {
  /** The version to convert to, such as `v2`. */
  toVersion: string;
}

/** What is wrong with one field. */
export interface Cause {
  /** Such as `spec.containers[0].image`. */
  field: string;
  message: string;
  /** Such as `FieldValueRequired`. Default: `FieldValueInvalid`. */
  reason?: string;
}

export interface Denial {
  deny: string;
  /** The HTTP status, from 400 to 599. Default: 422 with causes, else 403. */
  code?: number;
  causes?: Cause[];
}

export interface Handler<T = JsonObject> {
  /** Edit the draft; the framework makes the patch. */
  mutate?(draft: T, call: AdmissionCall<T>): Awaitable<Denial | void>;
  /** On DELETE, the object is the one being deleted. */
  validate?(object: T, call: AdmissionCall<T>): Awaitable<Denial | void>;
  /** Return the object in `call.toVersion`; the framework sets its apiVersion. */
  convert?(object: JsonObject, call: ConversionCall): Awaitable<JsonObject>;
  /** Set by `defineConversion`: the admission webhooks that protect what it keeps. */
  protection?: Protection;
  /** Ends what `init` started. Called once, when the handler is no longer needed and its calls have ended. */
  dispose?(): Awaitable<unknown>;
}

export type Protection = Pick<Handler, 'mutate' | 'validate'>;

export interface Wants {
  logger?: true;
  client?: true;
  schemas?: true;
  /** Collections to keep in memory, shared with whatever else wants the same. */
  caches?: Record<string, Collection>;
}

export interface ObjectCache<T extends KubeObject> {
  get(name: string, namespace?: string): T | undefined;
  list(): T[];
}

interface Services<W extends Wants> {
  logger: Logger;
  client: Client;
  schemas: SchemaSource;
  caches: {
    [Name in keyof W['caches']]: W['caches'][Name] extends Collection<infer T> ? ObjectCache<T> : never;
  };
}

/** A flag of `webhookset run`, such as `--default-not-ready-toleration-seconds`. */
export interface Flag<T = unknown> {
  description: string;
  /** Parses the flag's text, or undefined when it is not given. */
  schema: z.ZodType<T>;
}

export type Setup<Config, W extends Wants, Flags extends Record<string, Flag>> = {
  config: Config;
  flags: { [Name in keyof Flags]: z.output<Flags[Name]['schema']> };
} & Pick<Services<W>, keyof W & keyof Wants>;

export interface Plugin<
  Config = unknown,
  W extends Wants = Wants,
  Flags extends Record<string, Flag> = Record<string, Flag>,
  T = JsonObject,
> {
  name: string;
  /** Without it, the plugin takes no config. */
  config?: z.ZodType<Config>;
  wants?: W;
  /** What its `client` may do. The rights of its `caches` are derived. */
  rbac?: PolicyRule[];
  /** Keyed by the flag's name, without its dashes in front. */
  flags?: Flags;
  /** Called for each webhook that names the plugin, after flags are parsed, and again on each edit. */
  init(setup: Setup<Config, W, Flags>): Awaitable<Handler<T>>;
}

/** Infers a plugin's types; at run time it returns its argument. */
export const definePlugin = <
  Config,
  const W extends Wants,
  Flags extends Record<string, Flag>,
  T = JsonObject,
>(
  plugin: Plugin<Config, W, Flags, T>,
): Plugin => plugin as unknown as Plugin;
