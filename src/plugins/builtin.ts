import type { Plugin } from '../server/plugin.js';
import { defaultTolerationSeconds } from './default-toleration-seconds.js';
import { uniqueIngressHost, uniqueIngressHostIn } from './unique-ingress-host.js';

/** The plugins that a webhook can name. `defaults` and `conversion` are backends with stanzas of their own. */
export const builtinPlugins: readonly Plugin[] = [defaultTolerationSeconds, uniqueIngressHost];

/** The built-in plugins and `extra`, by name. */
export function pluginRegistry<P extends Plugin | PluginSummary = Plugin>(
  extra: readonly P[],
): ReadonlyMap<string, Plugin | P> {
  const plugins = new Map<string, Plugin | P>();
  const flagOwners = new Map<string, string>();
  for (const plugin of [...builtinPlugins, ...extra]) {
    if (plugins.has(plugin.name)) throw new Error(`two plugins are named "${plugin.name}"`);
    plugins.set(plugin.name, plugin);
    for (const flag of Object.keys(plugin.flags ?? {})) {
      const owner = flagOwners.get(flag);
      if (owner) throw new Error(`plugins "${owner}" and "${plugin.name}" both have the flag --${flag}`);
      flagOwners.set(flag, plugin.name);
    }
  }
  return plugins;
}

/** The built-in plugins as the operator runs them, with its namespace to write in. */
export const operatorPlugins = (namespace: string): ReadonlyMap<string, Plugin> =>
  new Map(pluginRegistry([])).set(uniqueIngressHost.name, uniqueIngressHostIn(namespace));

/** What the command line must know of a plugin, as plain data. */
export interface PluginSummary {
  name: string;
  /** `issue` says what is wrong with the text that was given for the flag. */
  flags?: Record<string, { description: string; issue?: string }>;
}

export function summarize(
  { name, flags = {} }: Plugin,
  given: Record<string, string | undefined>,
): PluginSummary {
  const summaries = Object.entries(flags).map(([flag, { description, schema }]) => {
    const result = Object.hasOwn(given, flag) ? schema.safeParse(given[flag]) : undefined;
    const issue = result?.success === false ? (result.error.issues[0]?.message ?? '') : undefined;
    return [flag, { description, issue }] as const;
  });
  return { name, flags: Object.fromEntries(summaries) };
}
