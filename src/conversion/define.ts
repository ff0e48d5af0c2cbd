import { types } from 'node:util';
import * as z from 'zod';
import {
  type Conversion,
  conversion as conversionSchema,
  type FieldRule,
  MAX_VERSIONS,
} from '../api/conversion.js';
import { describeIssues, namedList } from '../api/fields.js';
import type { JsonObject } from '../common/json.js';
import type { PolicyRule } from '../kube/rbac.js';
import type { Plugin, Setup, Wants } from '../server/plugin.js';
import type { VersionCode } from './code/step.js';
import type { ConversionCode } from './converter.js';
import { conversionHandler } from './handler.js';

/** The `config` and the wants, as the `init` of a plugin gets them. */
export type ConversionSetup<Config = unknown, W extends Wants = Wants> = Omit<
  Setup<Config, W, Record<never, never>>,
  'flags'
>;

/** How one version differs from the hub. Each function gets what the rules have made as `to`, and edits it. */
export interface ConversionVersion<
  Hub = JsonObject,
  Spoke = JsonObject,
  Name extends string = string,
  Given = ConversionSetup,
> {
  name: Name;
  fields?: FieldRule[];
  toHub?(from: Spoke, to: Hub, setup: Given): Hub | void;
  fromHub?(from: Hub, to: Spoke, setup: Given): Spoke | void;
}

/** `Spokes` has the type of each other version, by its name. */
export interface ConversionDefinition<Hub, Spokes, Config = unknown, W extends Wants = Wants> {
  name: string;
  config?: z.ZodType<Config>;
  wants?: W;
  rbac?: PolicyRule[];
  hub: string;
  versions: {
    [Name in keyof Spokes & string]: ConversionVersion<
      Hub,
      Spokes[Name],
      Name,
      NoInfer<ConversionSetup<Config, W>>
    >;
  }[keyof Spokes & string][];
}

export interface ConversionPlugin extends Plugin {
  /** The hub and the rules, as a `conversion` stanza has them. */
  conversion: Conversion;
  /** The versions that have a function. */
  versionsWithCode: string[];
}

const optionalFunction = z
  .custom<(from: JsonObject, to: JsonObject, setup: object) => unknown>(
    (value) => typeof value === 'function',
    'must be a function',
  )
  .refine((value) => !types.isAsyncFunction(value), 'must not be async; look objects up in a cache')
  .optional();

const definitionSchema = conversionSchema.extend({
  versions: namedList(
    conversionSchema.shape.versions.element.extend({ toHub: optionalFunction, fromHub: optionalFunction }),
    MAX_VERSIONS,
    1,
  ),
});

/** Recognises a zod schema by its shape and not its class, because a user's plugin brings its own copy of zod. */
export const isConversionPlugin = (plugin: Plugin): plugin is ConversionPlugin =>
  'conversion' in plugin && 'versionsWithCode' in plugin;

/* eslint-disable @typescript-eslint/no-explicit-any -- Without type arguments, the functions' own annotations are all there is to go by. */
/** A plugin that converts by rules, and by functions for what no rule can say. Throws for an invalid definition. */
export function defineConversion<
  Hub = any,
  Spokes = Record<string, any>,
  Config = any,
  const W extends Wants = any,
>(definition: ConversionDefinition<Hub, NoInfer<Spokes>, Config, W>): ConversionPlugin {
  /* eslint-enable @typescript-eslint/no-explicit-any */
  const { name, config, wants, rbac, hub, versions } = definition;
  const { data, error } = definitionSchema.safeParse({ hub, versions });
  if (error) throw new TypeError(`the conversion "${name}" is invalid: ${describeIssues(error)}`);
  const conversion = { hub, versions: data.versions.map(({ toHub, fromHub, ...version }) => version) };
  const withCode = data.versions.filter((one) => one.toHub ?? one.fromHub);
  const codeFor = (setup: object): ConversionCode =>
    new Map(
      withCode.map(({ name, toHub, fromHub }): [string, VersionCode] => [
        name,
        {
          toHub: toHub && ((from, to) => toHub(from, to, setup)),
          fromHub: fromHub && ((from, to) => fromHub(from, to, setup)),
          varies: Boolean(config ?? wants?.caches),
        },
      ]),
    );
  return {
    name,
    config,
    wants: { ...wants, schemas: true },
    rbac,
    init: ({ flags, ...setup }) => conversionHandler(conversion, setup.schemas, codeFor(setup)),
    conversion,
    versionsWithCode: withCode.map((one) => one.name),
  };
}
