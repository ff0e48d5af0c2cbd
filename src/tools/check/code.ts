import { messageOf } from '../../common/errors.js';
import type { Logger } from '../../common/logger.js';
import { inspectModule } from '../../operator/modules/modules.js';
import { lacksPlugin } from '../../plugins/load.js';
import { codeSource } from '../../plugins/module.js';
import type { Plugin } from '../../server/plugin.js';
import { loadModule } from '../../plugins/code/load.js';
import { CodeError, suppliedImports } from '../../plugins/code/syntax.js';
import type { Remark } from '../../manifests/diagnostic.js';
import { pluginThreads } from '../../cli/threads/start.js';

/** The plugin that a webhook names in its `plugin.code`, or why there is none. */
export type FindInCode = (name: string, code: string) => Promise<{ plugin: Plugin } | { remark: Remark }>;

const path = ['plugin', 'code'];

export function codeFinder(allowed: boolean, logger: Logger): FindInCode {
  const modules = new Map<string, Promise<Plugin[]>>();
  return async (name, code) => {
    try {
      suppliedImports(code);
      if (!allowed) {
        const message = `plugin ${name} was not started; pass --allow-plugin-code to run this code with your own rights`;
        return { remark: { path, severity: 'unchecked', message } };
      }
      const loading = modules.get(code) ?? load(code, logger);
      modules.set(code, loading);
      const plugins = await loading;
      const plugin = plugins.find((one) => one.name === name);
      return plugin
        ? { plugin }
        : { remark: { path: ['plugin', 'name'], message: lacksPlugin(name, plugins).message } };
    } catch (error) {
      const offset = error instanceof CodeError ? error.offset : undefined;
      return { remark: { path, offset, message: messageOf(error) } };
    }
  };
}

/** On a thread first, so that an import that exits or never ends is a finding, and not the end of the command. */
async function load(code: string, logger: Logger): Promise<Plugin[]> {
  const source = codeSource(code);
  const { crash } = await inspectModule(source, pluginThreads({ flags: {}, logLevel: 'error' }, logger));
  if (crash) throw crash;
  return loadModule(source);
}
