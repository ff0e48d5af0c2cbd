import * as z from 'zod';
import {
  type Conversion,
  conversion as conversionSchema,
  type FieldRule,
  MAX_VERSIONS,
} from '../api/conversion.js';
import { describeIssues, namedList } from '../api/fields.js';
import type { JsonObject } from '../common/json.js';
import { definePlugin, type Plugin } from '../server/plugin.js';
import type { VersionCode } from './code/step.js';
import { conversionHandler } from './handler.js';

/** How one version differs from the hub. Each function gets what the rules have made as `to`, and edits it. */
export interface ConversionVersion<Hub = JsonObject, Spoke = JsonObject, Name extends string = string> {
  name: Name;
  fields?: FieldRule[];
  toHub?(from: Spoke, to: Hub): Hub | void;
  fromHub?(from: Hub, to: Spoke): Spoke | void;
}

/** `Spokes` has the type of each other version, by its name. */
export interface ConversionDefinition<Hub, Spokes> {
  name: string;
  hub: string;
  versions: { [Name in keyof Spokes & string]: ConversionVersion<Hub, Spokes[Name], Name> }[keyof Spokes &
    string][];
}

export interface ConversionPlugin extends Plugin {
  /** The hub and the rules, as a `conversion` stanza has them. */
  conversion: Conversion;
  /** The versions that have a function. */
  versionsWithCode: string[];
}

const optionalFunction = z
  .custom<VersionCode['toHub']>((value) => typeof value === 'function', 'must be a function')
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

/** A plugin that converts by rules, and by functions for what no rule can say. Throws for an invalid definition. */
// Without type arguments, the functions' own annotations are all there is to go by.
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export function defineConversion<Hub = any, Spokes = Record<string, any>>({
  name,
  hub,
  versions,
}: ConversionDefinition<Hub, NoInfer<Spokes>>): ConversionPlugin {
  const { data, error } = definitionSchema.safeParse({ hub, versions });
  if (error) throw new TypeError(`the conversion "${name}" is invalid: ${describeIssues(error)}`);
  const conversion = { hub, versions: data.versions.map(({ toHub, fromHub, ...version }) => version) };
  const code = new Map(data.versions.filter((one) => one.toHub ?? one.fromHub).map((one) => [one.name, one]));
  return {
    ...definePlugin({
      name,
      config: z.strictObject({}),
      wants: { schemas: true },
      init: ({ schemas }) => conversionHandler(conversion, schemas, code),
    }),
    conversion,
    versionsWithCode: [...code.keys()],
  };
}
