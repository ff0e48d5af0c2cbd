import type { Conversion } from '../api/conversion.js';
import { isConversionPlugin } from '../conversion/define.js';
import { PARSE_OPTIONS, type Remark, remarksOf } from '../manifests/diagnostic.js';
import type { Plugin } from '../server/plugin.js';
import { type PluginSummary, summarize } from './builtin.js';

/** What can be said of a plugin without starting it, as plain data that can leave its thread. */
export interface PluginFacts extends PluginSummary {
  wantsCluster?: boolean;
  /** A flag that has no default. */
  requiredFlag?: string;
  /** The plugin's rules, if `defineConversion` made it. */
  conversion?: Conversion;
  versionsWithCode?: string[];
}

export const factsOf = (plugin: Plugin): PluginFacts => ({
  ...summarize(plugin, {}),
  wantsCluster: Boolean(plugin.wants?.client ?? plugin.wants?.caches),
  requiredFlag: Object.entries(plugin.flags ?? {}).find(
    ([, { schema }]) => !schema.safeParse(undefined).success,
  )?.[0],
  ...(isConversionPlugin(plugin) && {
    conversion: plugin.conversion,
    versionsWithCode: plugin.versionsWithCode,
  }),
});

export const configRemarks = ({ config: schema }: Plugin, config: unknown = {}): Remark[] =>
  remarksOf(schema.safeParse(config, PARSE_OPTIONS).error);
