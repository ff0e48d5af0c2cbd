import type { Conversion } from '../api/conversion.js';
import { asStored } from '../common/json.js';
import { isConversionPlugin } from '../conversion/define.js';
import type { PolicyRule } from '../kube/rbac.js';
import type { Collection } from '../kube/resources.js';
import { PARSE_OPTIONS, type Remark, remarksOf } from '../manifests/diagnostic.js';
import type { Plugin } from '../server/plugin.js';
import { type PluginSummary, summarize } from './builtin.js';
import { configSchemaOf } from './load.js';
import { rbacOf } from './rights.js';

/** What can be said of a plugin without starting it, as plain data that can leave its thread. */
export interface PluginFacts extends PluginSummary {
  wantsCluster?: boolean;
  /** Present if it wants a client. It is `Undeclared` if no `rbac` says what that does. */
  client?: 'Declared' | 'Undeclared';
  caches?: Collection[];
  /** The rights that it declares, and those of its caches. */
  rbac?: PolicyRule[];
  /** A flag that has no default. */
  requiredFlag?: string;
  /** The plugin's rules, if `defineConversion` made it. */
  conversion?: Conversion;
  versionsWithCode?: string[];
}

export const factsOf = (plugin: Plugin): PluginFacts => ({
  ...summarize(plugin, {}),
  wantsCluster: Boolean(plugin.wants?.client ?? plugin.wants?.caches),
  client: plugin.wants?.client && (plugin.rbac ? 'Declared' : 'Undeclared'),
  caches: asStored(Object.values(plugin.wants?.caches ?? {})),
  rbac: rbacOf(plugin),
  requiredFlag: Object.entries(plugin.flags ?? {}).find(
    ([, { schema }]) => !schema.safeParse(undefined).success,
  )?.[0],
  ...(isConversionPlugin(plugin) && {
    conversion: plugin.conversion,
    versionsWithCode: plugin.versionsWithCode,
  }),
});

export const configRemarks = (plugin: Plugin, config: unknown = {}): Remark[] =>
  remarksOf(configSchemaOf(plugin).safeParse(config, PARSE_OPTIONS).error);
