import type { Plugin } from '../server/plugin.js';
import { defaultTolerationSeconds } from './default-toleration-seconds.js';
import { uniqueIngressHost } from './unique-ingress-host.js';

/** The plugins that a webhook can name. `defaults` and `conversion` are backends with stanzas of their own. */
export const builtinPlugins: readonly Plugin[] = [defaultTolerationSeconds, uniqueIngressHost];

/** The built-in plugins and `extra`, by name. */
export function pluginRegistry(extra: readonly Plugin[]): ReadonlyMap<string, Plugin> {
  const plugins = new Map<string, Plugin>();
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
